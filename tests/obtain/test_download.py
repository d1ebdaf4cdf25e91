"""Every file is checked before it is used or cached, and only gpubuild's own files are ever replaced."""

import hashlib
import socket
import sys

import pytest

from support.commands import gpubuild, sh
from support.environments import snapshot
from support.servers import LOGIN_PAGE, tar_of
from support.stand_ins import stand_in_toolkit, stand_in_wheel


@pytest.fixture
def altered(tmp_path):
    return stand_in_wheel(tmp_path / "altered", "demo", "1", {"demo/__init__.py": "altered"}).read_bytes()


@pytest.fixture(params=["cut short", "login page"])
def junk(request, wheel):
    return LOGIN_PAGE if request.param == "login page" else wheel.read_bytes()[:-40]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def cached_unchecked(user, name, content):
    """As the first release left whatever it was sent."""
    user.write({f"cache/downloads/.{name}.sha256": sha256(content)})
    (user.downloads / name).write_bytes(content)


@pytest.mark.parametrize(
    ("form", "algorithm"), [("html", "sha256"), ("html", "md5"), ("json", "blake2b"), ("links", "sha512")]
)
def test_any_hash_that_an_index_offers_is_checked(user, site, wheel, altered, form, algorithm):
    user.set(PIP_FIND_LINKS=f"{site.url}/links/")
    site.publish(wheel, form=form, algorithm=algorithm, served=altered)
    assert user.refused(user.package).code == "hash-mismatch" and not list(user.downloads.iterdir())
    site.publish(wheel, form=form, algorithm=algorithm)
    assert user.package().read_bytes() == wheel.read_bytes()


def test_the_hash_in_a_local_index_is_checked(user, wheel, altered):
    link = f'<a href="{wheel.as_uri()}#sha256={sha256(wheel.read_bytes())}">demo</a>'
    user.write({"simple/demo/index.html": link})
    user.set(PIP_INDEX_URL=(user.home / "simple").as_uri())
    assert user.package() == wheel
    wheel.write_bytes(altered)
    assert user.refused(user.package).code == "hash-mismatch" and wheel.exists()


def test_the_hash_in_a_sources_address_is_checked(user, site):
    url = site.put("/x.tar.gz", tar_of({"x/setup.py": ""}))
    options = ["--python", user.target.python, "--cuda-root", stand_in_toolkit(user.home / "cuda", "12.4")]
    source = ["--source", f"{url}#sha256={'0' * 64}"]
    result = gpubuild("pycuda", *options, *source, "--dry-run", "--json", expect=3)
    assert result.cause["code"] == "hash-mismatch" and not list(user.downloads.iterdir())


def test_what_is_no_wheel_is_not_cached(user, site, wheel, junk):
    site.publish(wheel, algorithm=None, served=junk)
    assert user.refused(user.package).code == "download-failed" and not list(user.downloads.iterdir())


def test_a_pinned_file_that_never_arrived_is_told_from_one_that_was_altered(user, site):
    real = tar_of({"x/setup.py": str(list(range(9999)))})
    answers = {
        LOGIN_PAGE: "download-failed",
        real[:-999]: "download-failed",
        tar_of({"y": ""}): "hash-mismatch",
    }
    for answer, code in answers.items():
        assert user.refused(user.file, site.put("/x.tar.gz", answer), sha256(real)).code == code
    assert not list(user.downloads.iterdir())


def test_two_addresses_that_end_in_one_name_are_both_cached(user, site):
    archives = {f"/{fork}/main.tar.gz": tar_of({"x/setup.py": fork}) for fork in ("ours", "theirs")}
    for path, content in archives.items():
        user.file(site.put(path, content), sha256(content))
    for path, content in archives.items():
        assert user.file(site.url + path, sha256(content), offline=True).read_bytes() == content


def test_a_damaged_download_is_replaced_under_its_own_name(user, site):
    archive = tar_of({"x/setup.py": ""})
    url = site.put("/x.tar.gz", archive)
    user.file(url, sha256(archive)).write_bytes(b"damaged")
    assert user.file(url, sha256(archive)) == user.downloads / "x.tar.gz"
    assert (user.downloads / "x.tar.gz").read_bytes() == archive


def test_junk_in_the_cache_is_fetched_again(user, site, wheel, junk):
    site.publish(wheel, algorithm=None)
    cached_unchecked(user, wheel.name, junk)
    assert user.package().read_bytes() == wheel.read_bytes()


def test_an_altered_wheel_in_the_cache_is_replaced_and_the_index_is_then_left_alone(
    user, site, wheel, altered
):
    site.publish(wheel)
    cached_unchecked(user, wheel.name, altered)
    assert user.package().read_bytes() == wheel.read_bytes()
    site.requests.clear()
    assert user.package().read_bytes() == wheel.read_bytes() and site.requests == []
    assert {file.name for file in user.downloads.iterdir()} == {wheel.name, f".{wheel.name}.sha256"}


def test_a_sound_wheel_in_an_older_cache_is_compared_with_the_index_and_not_downloaded(user, site, wheel):
    site.publish(wheel)
    cached_unchecked(user, wheel.name, wheel.read_bytes())
    assert user.package() == user.downloads / wheel.name
    assert site.requests == ["/simple/demo/"]


def test_a_file_from_another_address_is_not_taken_for_the_indexs(user, site, wheel, altered):
    site.publish(wheel)
    user.package()
    user.file(site.put(f"/elsewhere/{wheel.name}", altered))
    assert user.package().read_bytes() == wheel.read_bytes()


def test_an_older_cache_serves_with_the_index_out_of_reach(user, wheel):
    cached_unchecked(user, wheel.name, wheel.read_bytes())
    assert user.package() == user.package(offline=True) == user.downloads / wheel.name


def test_a_bad_file_among_the_find_links_is_named_and_left(user, wheel, junk):
    wheel.write_bytes(junk)
    finding = user.refused(user.package, find_links=[wheel.parent])
    assert finding.code == "bad-archive" and str(wheel) in finding.summary and wheel.read_bytes() == junk


@pytest.mark.slow
def test_it_is_named_too_when_the_resolver_meets_it_first(user, site, wheel):
    wheel.write_bytes(LOGIN_PAGE)
    finding = user.refused(user.dependencies, find_links=[wheel.parent])
    assert finding.code == "bad-archive" and str(wheel) in finding.summary and wheel.exists()


@pytest.mark.slow
def test_a_login_page_that_the_resolver_was_once_sent_does_no_lasting_harm(user, site, wheel):
    site.publish(wheel, algorithm=None, served=LOGIN_PAGE)
    assert user.refused(user.dependencies).code == "download-failed"
    site.publish(wheel, algorithm=None)
    assert user.dependencies() == ["demo-1"]


def test_the_users_own_files_in_the_cache_are_neither_used_nor_touched(user, site, wheel):
    archive = tar_of({"x/setup.py": ""})
    names = (wheel.name, "demo-2-py3-none-any.whl", "x.tar.gz")
    user.write({f"cache/downloads/{name}": "mine" for name in names})
    before = snapshot(user.downloads)
    site.publish(wheel)
    assert user.package().read_bytes() == wheel.read_bytes()
    for pin in (None, sha256(archive)):
        assert user.file(site.put("/x.tar.gz", archive), pin).read_bytes() == archive
    assert snapshot(user.downloads) == before


def test_a_server_that_says_nothing_is_waited_for_once(user):
    user.set(PIP_TIMEOUT="0.2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/x.tar.gz"
        assert user.refused(user.file, url).code == "download-failed"
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_an_index_that_answers_nonsense_is_reported(user, site):
    site.put("/simple/demo/", b"{", "application/vnd.pypi.simple.v1+json")
    assert site.index in user.refused(user.package).evidence


@pytest.mark.slow
def test_offline_a_missing_file_is_not_blamed_on_the_network(user):
    for action in (user.package, user.dependencies):
        remedy = user.refused(action, offline=True).remedy
        assert "--download-only" in remedy and "network" not in remedy


def test_a_wheel_unpacks_for_a_non_ascii_environment_in_an_ascii_locale(tmp_path):
    scripts = {"demo-1.dist-info/entry_points.txt": "[console_scripts]\ndemo = demo:main\n"}
    code = (
        "import sys, pathlib, gpubuild.runtime.wheels as w; wheel, root = map(pathlib.Path, sys.argv[1:]);"
        "w.unpack_wheel(wheel, w.flat_scheme(root), root / 'python')"
    )
    root, wheel = tmp_path / "é", stand_in_wheel(tmp_path, "demo", "1", scripts)
    sh(sys.executable, "-c", code, wheel, root, env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert bytes(root / "python") in (root / "bin/demo").read_bytes()
