"""conda-forge is reached as the user's conda reaches it, here at a mirror on loopback."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from support.commands import sh
from support.servers import LOGIN_PAGE, Proxy, Site, tar_of

pytestmark = pytest.mark.slow
MICROMAMBA = shutil.which("micromamba")
PACKAGE = "demo-1-0.tar.bz2"
SUBDIRS = ("linux-64", "linux-aarch64")


@pytest.fixture
def conda_user(user):
    # Should the file under test be missed, the request stays on this machine.
    user.set(https_proxy="127.0.0.1:1", no_proxy="127.0.0.1")
    return user


def fetch(user, **options):
    files = user.get(lambda fetcher, step: fetcher.conda_forge.download(["demo"], bool, step), **options)
    return [file.name for file in files]


@pytest.mark.parametrize("file", ["base/.condarc", "base/condarc.d/mirror.yml", ".conda/condarc.d/a.yaml"])
def test_the_mirror_is_found_wherever_conda_finds_it(conda_user, site, file):
    site.publish_conda("demo")
    conda_user.write({file: f"channel_alias: {site.url}\n"})
    base = conda_user.home / "base"
    if MICROMAMBA:
        assert site.url in sh(MICROMAMBA, "config", "list", env={"MAMBA_ROOT_PREFIX": base})
    conda_user.target = replace(conda_user.target, prefix=base / "envs/lab")
    assert fetch(conda_user) == fetch(conda_user, offline=True) == [PACKAGE]


@pytest.mark.parametrize(("verify", "key"), [("the authority", "https"), ("false", "https://127.0.0.1")])
def test_ssl_verify_and_proxy_servers_are_followed(conda_user, serve, authority, verify, key):
    site = serve(Site(authority.server_context(), password="Xyzzy/Plugh"))
    proxy = serve(Proxy(site))
    site.publish_conda("demo")
    conda_user.set(no_proxy=None, CONDA_EXE=conda_user.home / "base/bin/conda")
    mirror = f"channel_alias: https://me:{site.password}@{proxy.inner_host}\n"
    conda_user.write({"base/.condarc": f"proxy_servers:\n  {key}: {proxy.url}\n", ".condarc": mirror})
    assert conda_user.refused(fetch, conda_user).code == "download-failed"
    conda_user.write({".mambarc": f"ssl_verify: {verify if verify == 'false' else authority.file}\n"})
    assert fetch(conda_user) == [PACKAGE]


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_a_package_is_checked_against_the_channels_hash(conda_user, site, algorithm):
    conda_user.set(CONDA_CHANNEL_ALIAS=site.url)
    for served, code in {LOGIN_PAGE: "download-failed", tar_of({"x": ""}, "bz2"): "hash-mismatch"}.items():
        site.publish_conda("demo", algorithm=algorithm, served=served)
        assert conda_user.refused(fetch, conda_user).code == code
    site.publish_conda("demo", algorithm=algorithm)
    assert fetch(conda_user) == fetch(conda_user, offline=True) == [PACKAGE]


def test_files_gathered_offline_include_the_solution(conda_user, site):
    def gather(fetcher, step):
        fetcher.conda_forge.download(["demo"], bool, step)
        return fetcher.downloader.used

    site.publish_conda("demo")
    conda_user.set(CONDA_CHANNEL_ALIAS=site.url)
    assert conda_user.get(gather) == conda_user.get(gather, offline=True)


@pytest.fixture(params=["sha256", "md5"])
def files_named(request, conda_user, site):
    """A user whose channel has a different file under the same name for each of two platforms."""
    site.publish_conda("demo", algorithm=request.param, subdirs=SUBDIRS)
    conda_user.set(CONDA_CHANNEL_ALIAS=site.url)
    return conda_user


def installed_subdir(user, subdir, gather_in=None, **options):
    """Install the package for a platform, and return the platform that its content names."""

    def install(fetcher, step):
        conda, folder = fetcher.conda_forge.for_platform(subdir), Path(tempfile.mkdtemp(dir=user.home))
        conda.install(conda.download(["demo"], bool, step), folder, step)
        if gather_in:
            fetcher.downloader.gather(gather_in)
        return (folder / "subdir.txt").read_text()

    return user.get(install, **options)


def test_the_cache_keeps_the_packages_of_two_platforms_that_share_a_name(files_named):
    for subdir in SUBDIRS:
        assert installed_subdir(files_named, subdir) == subdir
    for subdir in SUBDIRS:
        assert installed_subdir(files_named, subdir, offline=True) == subdir


def test_one_folder_can_be_gathered_for_two_platforms(files_named, tmp_path):
    bundle = tmp_path / "bundle"
    for subdir in SUBDIRS:
        installed_subdir(files_named, subdir, gather_in=bundle)
        shutil.rmtree(files_named.downloads)
    for subdir in SUBDIRS:
        assert installed_subdir(files_named, subdir, offline=True, find_links=[bundle]) == subdir


def test_another_platforms_package_in_a_find_links_folder_is_skipped(files_named, tmp_path):
    bundle = tmp_path / "bundle"
    installed_subdir(files_named, "linux-64", gather_in=bundle)
    assert installed_subdir(files_named, "linux-aarch64", find_links=[bundle]) == "linux-aarch64"


def test_offline_an_altered_package_in_a_find_links_folder_is_named(files_named, tmp_path):
    bundle = tmp_path / "bundle"
    installed_subdir(files_named, "linux-64", gather_in=bundle)
    shutil.rmtree(files_named.downloads)
    (bundle / PACKAGE).write_bytes(tar_of({"altered": ""}, "bz2"))
    finding = files_named.refused(
        installed_subdir, files_named, "linux-64", offline=True, find_links=[bundle]
    )
    assert finding.code == "hash-mismatch"
