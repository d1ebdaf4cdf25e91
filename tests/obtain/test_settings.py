"""What works for pip or uv on a company's network works for gpubuild."""

import os
import sys

import pytest

from support.commands import attempt, sh
from support.environments import UV
from support.servers import Proxy, Site
from support.stand_ins import stand_in_wheel


@pytest.mark.slow
def test_a_trusted_host_is_reached_through_the_proxy_with_the_client_certificate(
    user, serve, authority, wheel
):
    site = serve(Site(authority.server_context(wants_client_certificate=True)))
    proxy = serve(Proxy(site))
    site.publish(wheel)
    user.set(PIP_INDEX_URL=f"{proxy.inner_url}/simple", PIP_TRUSTED_HOST=proxy.inner_host)
    user.set(PIP_PROXY=proxy.url, PIP_CLIENT_CERT=authority.client_certificate)
    assert user.dependencies() == ["demo-1"]


def test_an_unknown_authority_is_refused_unless_that_very_host_is_trusted(user, serve, authority, wheel):
    site = serve(Site(authority.server_context()))
    site.publish(wheel)
    user.set(PIP_INDEX_URL=site.index, PIP_TRUSTED_HOST="127.0.0.1:1 localhost")
    assert "CERTIFICATE_VERIFY_FAILED" in user.refused(user.package).evidence
    user.set(PIP_TRUSTED_HOST="127.0.0.1")
    assert user.package().name == wheel.name


@pytest.mark.parametrize("exempt", ["127.0.0.1", "example, 127.0.0.0/8", "*"])
def test_no_proxy_is_followed(user, site, wheel, exempt):
    site.publish(wheel)
    user.set(http_proxy="127.0.0.1:1")
    assert user.refused(user.package).code == "download-failed"
    user.set(no_proxy=exempt)
    assert user.package().name == wheel.name


@pytest.mark.slow
def test_pips_cert_adds_to_the_systems(user, serve, authority, tmp_path):
    other = type(authority)(tmp_path / "other")
    first, second = serve(Site(authority.server_context())), serve(Site(other.server_context()))
    first.publish(stand_in_wheel(tmp_path, "demo", "1", requires=["extra"]))
    second.publish(stand_in_wheel(tmp_path, "extra", "1"))
    # OpenSSL's own variable stands in for the system's store.
    user.set(SSL_CERT_FILE=other.file, PIP_CERT=authority.file.relative_to(tmp_path))
    user.set(PIP_INDEX_URL=first.index, PIP_EXTRA_INDEX_URL=second.index)
    assert user.dependencies() == ["demo-1", "extra-1"]


def test_a_cert_that_is_missing_is_named(user, site):
    user.set(PIP_CERT="nowhere.pem")
    finding = user.refused(user.package)
    assert finding.code == "bad-configuration" and "nowhere.pem" in finding.evidence


@pytest.mark.slow
def test_uv_trusts_an_authority_that_only_the_system_has(user, serve, authority):
    """The real store is covered with the test's own, in a mount namespace that only the child sees."""
    store = "/etc/ssl/certs/ca-certificates.crt"
    script = f'mount --bind "$0" {store} && exec "$@"'
    covered = ["unshare", "--mount", "sh", "-c", script, authority.file]
    if attempt(*covered, "true").status != 0:
        pytest.skip("needs root, and a store laid out as Debian's")
    site = serve(Site(authority.server_context()))
    user.write({".config/uv/uv.toml": f'native-tls = true\nindex-url = "{site.index}"\n'})
    code = (
        "import sys, pathlib; from gpubuild.runtime import cache, monitor; from gpubuild.core import request;"
        "from gpubuild.inspect.target import find_target; from gpubuild.obtain.fetcher import Fetcher;"
        "kept, out = cache.Cache.locate(), monitor.Monitor()\n"
        "with kept.in_use(out), out.step('x') as step:"
        " fetcher = Fetcher(find_target(sys.argv[1]), request.PackageSources(), kept, pathlib.Path.cwd());"
        " print(fetcher.wheels(['demo'], step)[0].name)"
    )
    wheel = stand_in_wheel(user.home, "demo", "1")
    site.publish(wheel)
    assert sh(*covered, sys.executable, "-c", code, user.target.python, cwd=user.home) == wheel.name


def index_entry(folder, table="index"):
    return f'[[{table}]]\nurl = "{folder}"\nformat = "flat"\ndefault = true\n'


PROJECT = '[project]\nname = "p"\nversion = "1"\n'
# Folder "one" has release 1 and "two" has release 2. The command is run in a/b.
UV_LAYOUTS = {
    "in a parent": {"uv.toml": index_entry("one")},
    "uv.toml before pyproject.toml": {
        "a/b/uv.toml": 'no-index = true\nfind-links = ["../../one"]',
        "a/b/pyproject.toml": '[tool.uv]\nno-index = true\nfind-links = ["../../two"]',
    },
    "past a pyproject.toml that is not for uv": {
        "a/pyproject.toml": PROJECT,
        "pyproject.toml": index_entry("one", "tool.uv.index"),
    },
    "at the workspace's top": {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["a"]\n' + index_entry("one", "tool.uv.index"),
        "a/pyproject.toml": PROJECT + '[tool.uv]\nfind-links = ["../two"]',
    },
    "of the system": {"xdg/uv/uv.toml": '[pip]\nno-index = true\nfind-links = ["../../one"]'},
}


@pytest.mark.parametrize("layout", UV_LAYOUTS)
def test_uvs_files_are_read_as_uv_reads_them(user, site, layout, monkeypatch):
    home = user.home
    stand_in_wheel(home / "one", "demo", "1")
    site.publish(stand_in_wheel(home / "two", "demo", "2"))
    user.write({"a/b/empty": "", **UV_LAYOUTS[layout]})
    monkeypatch.chdir(home / "a/b")
    dry_run = ["pip", "install", "--dry-run", "--offline", "--python", user.target.python, "demo"]
    assert "+ demo==1" in attempt(UV, *dry_run, cwd=home / "a/b").stderr
    assert user.dependencies() == ["demo-1"] and site.requests == []


@pytest.mark.parametrize("setting", ["offline", "no-index"])
def test_uv_can_forbid_the_index(user, site, wheel, setting):
    site.publish(wheel)
    user.write({"uv.toml": f"{setting} = true"})
    assert user.refused(user.dependencies).code == "download-failed" and site.requests == []


def test_uvs_insecure_hosts_and_proxy_are_followed(user, serve, authority, wheel):
    site = serve(Site(authority.server_context()))
    proxy = serve(Proxy(site))
    site.publish(wheel)
    lines = [f'index-url = "{proxy.inner_url}/simple"', f'allow-insecure-host = ["{proxy.inner_url}"]']
    user.write({"uv.toml": "\n".join([*lines, f'https-proxy = "{proxy.url}"'])})
    assert user.dependencies() == ["demo-1"]


@pytest.mark.slow
def test_constraints_bind_the_environment_and_not_the_private_tools(user, site, tmp_path, monkeypatch):
    links = [stand_in_wheel(tmp_path / "links", "demo", version).parent for version in "12"]
    user.write({"my project/pins.txt": "demo<2"})
    monkeypatch.chdir(tmp_path / "my project")
    user.set(PIP_CONSTRAINT="pins.txt")
    assert user.dependencies(find_links=links) == ["demo-1"]
    tools = user.get(lambda fetcher, step: fetcher.private_tools("x", ["demo"], step), find_links=links)
    assert (tools.layers[0] / "demo-2.dist-info").exists()


def test_a_constraint_that_is_missing_or_cannot_be_met_is_named(user, site, wheel):
    site.publish(wheel)
    user.set(UV_CONSTRAINT="pins.txt")
    finding = user.refused(user.dependencies)
    assert finding.code == "bad-configuration" and "pins.txt" in finding.summary
    user.write({"pins.txt": "demo>1"})
    assert "pins.txt" in user.refused(user.dependencies).remedy.splitlines()[0]


@pytest.mark.slow
def test_no_deps_is_not_inherited(user, site, tmp_path):
    site.publish(stand_in_wheel(tmp_path, "demo", "1", requires=["extra"]))
    site.publish(stand_in_wheel(tmp_path, "extra", "1"))
    user.write({"pip.conf": "[install]\nno-deps = yes\nno-dependencies = yes\n"})
    user.set(PIP_CONFIG_FILE=tmp_path / "pip.conf")
    assert user.dependencies() == ["demo-1", "extra-1"]


def test_the_users_pip_conf_counts_when_the_named_file_does_not_exist(user, site, wheel):
    site.publish(wheel)
    user.write({".config/pip/pip.conf": f"[global]\nfind-links = {wheel.parent}\n"})
    user.set(PIP_CONFIG_FILE=user.home / "absent.conf", PIP_NO_INDEX=1)
    assert str(wheel.parent) in sh(sys.executable, "-m", "pip", "config", "list")
    assert os.path.samefile(user.package(), wheel)


def test_no_requirements_need_no_resolver_and_no_network(user):
    assert user.get(lambda fetcher, step: fetcher.wheels([], step)) == []
