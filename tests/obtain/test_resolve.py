"""gpubuild's own uv resolves dependencies, and follows pip's settings for which releases may be used."""

import json
import shutil
from pathlib import Path

import pytest

from gpubuild.inspect.target import find_target
from support.commands import sh
from support.environments import write_tree
from support.stand_ins import stand_in_wheel, tarball

# A build backend with no requirements, so that building needs nothing from an index.
BACKEND = """
import os, shutil

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    (name,) = [name for name in os.listdir() if name.endswith(".whl")]
    shutil.copy(name, wheel_directory)
    return name
"""


def stand_in_sdist(folder, version, backend=BACKEND):
    tree = folder / f"demo-{version}"
    stand_in_wheel(tree, "demo", version)
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "PKG-INFO": f"Metadata-Version: 2.2\nName: demo\nVersion: {version}\n",
        "backend.py": backend,
    }
    return tarball(write_tree(tree, files), folder / f"demo-{version}.tar.gz")


def publish_with_dates(site, upload_times):
    files = [
        {
            "filename": file.name,
            "url": site.put(f"/files/{file.name}", file.read_bytes()),
            "hashes": {},
            "upload-time": time,
        }
        for file, time in upload_times.items()
    ]
    page = json.dumps({"meta": {"api-version": "1.1"}, "name": "demo", "files": files})
    site.put("/simple/demo/", page.encode(), "application/vnd.pypi.simple.v1+json")


def test_another_uv_on_path_is_not_run(user, site, wheel):
    site.publish(wheel)
    user.write({"bin/uv": "#!/bin/sh\nexit 1\n"})
    (user.home / "bin/uv").chmod(0o755)
    assert user.dependencies() == ["demo-1"]


def test_an_extra_index_that_is_down_is_skipped_only_where_pip_would_skip_it(user, site, wheel):
    site.publish(wheel)
    down = "http://me:secret@127.0.0.1:1/simple"
    user.set(PIP_EXTRA_INDEX_URL=down)
    assert user.dependencies() == ["demo-1"]
    user.set(PIP_EXTRA_INDEX_URL=None, UV_INDEX=down, UV_DEFAULT_INDEX=site.index)
    assert "127.0.0.1:1" in user.refused(user.dependencies).evidence


def test_a_dependency_with_only_an_sdist_is_built(user, site, tmp_path):
    site.publish(stand_in_sdist(tmp_path, "1"))
    assert user.dependencies() == ["demo-1"]


def test_an_sdist_that_fails_to_build_is_named_with_its_error(user, site, tmp_path):
    site.publish(stand_in_sdist(tmp_path, "1", backend="raise SystemExit('no Fortran compiler')"))
    finding = user.refused(user.dependencies)
    assert "demo-1.tar.gz could not be built" in finding.summary
    assert "no Fortran compiler" in finding.evidence


def test_an_older_wheel_is_preferred_to_a_newer_sdist(user, site, wheel):
    stand_in_sdist(wheel.parent, "2")
    assert user.dependencies(find_links=[wheel.parent]) == ["demo-1"]
    assert user.dependencies("demo>1", find_links=[wheel.parent]) == ["demo-2"]


@pytest.mark.parametrize("names", [":all:", "other,demo"])
def test_pips_only_binary_forbids_an_sdist(user, site, tmp_path, names):
    site.publish(stand_in_sdist(tmp_path, "1"))
    user.set(PIP_ONLY_BINARY=names)
    assert "wheels" in user.refused(user.dependencies).evidence


def test_pips_pre_allows_a_prerelease(user, site, wheel):
    stand_in_wheel(wheel.parent, "demo", "2a1")
    assert user.dependencies(find_links=[wheel.parent]) == ["demo-1"]
    user.set(PIP_PRE="yes")
    assert user.dependencies(find_links=[wheel.parent]) == ["demo-2a1"]


@pytest.mark.parametrize("limit", ["2024-06-01", "2024-05-01T12:00:00", "2024-05-01T12:00:00Z"])
def test_pips_uploaded_prior_to_excludes_later_releases(user, site, wheel, limit):
    later = stand_in_wheel(wheel.parent, "demo", "2")
    publish_with_dates(site, {wheel: "2024-01-01T00:00:00Z", later: "2024-06-01T15:00:00Z"})
    user.set(PIP_UPLOADED_PRIOR_TO=limit)
    assert user.dependencies() == ["demo-1"]


def test_pips_keyring_provider_supplies_the_password(user, site, wheel):
    site.publish(wheel)
    site.password = "secret"
    user.write({"bin/keyring": "#!/bin/sh\necho secret\n"})
    (user.home / "bin/keyring").chmod(0o755)
    user.set(PIP_INDEX_URL=site.index.replace("://", "://me@"), PIP_KEYRING_PROVIDER="subprocess")
    pins = user.get(lambda fetcher, step: fetcher.resolver.resolve(["demo"], step, beside_installed=False))
    assert pins == ["demo==1"]


def test_a_python_37_target_gets_an_sdist_built(user, site, tmp_path, python_37):
    sh(python_37, "-m", "venv", "--without-pip", tmp_path / "old")
    user.target = find_target(str(tmp_path / "old"))
    site.publish(stand_in_sdist(tmp_path, "1"))
    assert user.dependencies() == ["demo-1"]


@pytest.fixture(scope="session")
def python_37():
    from_pyenv = next(Path.home().glob(".pyenv/versions/3.7.*/bin/python"), None)
    return from_pyenv or shutil.which("python3.7") or pytest.skip("needs Python 3.7")
