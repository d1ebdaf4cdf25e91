"""A user with no settings of their own, and servers for them to use."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from gpubuild.core.errors import GpubuildError
from gpubuild.core.request import PackageSources
from gpubuild.inspect.target import find_target
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor
from support.environments import make_venv, write_tree
from support.servers import Authority, Site
from support.stand_ins import stand_in_wheel

_SETTINGS = ("PIP_", "UV_", "CONDA", "MAMBA", "SSL_", "XDG_", "REQUESTS_CA", "CURL_CA")


class User:
    def __init__(self, home, target, monkeypatch):
        self.home, self.target, self._monkeypatch = home, target, monkeypatch
        self.cache = home / "cache"
        self.downloads = self.cache / "downloads"

    def set(self, **variables):
        for name, value in variables.items():
            if value is None:
                self._monkeypatch.delenv(name, raising=False)
            else:
                self._monkeypatch.setenv(name, str(value))

    def write(self, files):
        write_tree(self.home, files)

    def get(self, fetch, *, offline=False, find_links=()):
        """One run of gpubuild, in which `fetch` is given the fetcher and a step."""
        cache, monitor = Cache.locate(), Monitor()
        sources = PackageSources(offline, tuple(map(str, find_links)))
        with cache.in_use(monitor), monitor.step("download") as step:
            return fetch(Fetcher(self.target, sources, cache, Path(tempfile.mkdtemp(dir=self.home))), step)

    def package(self, requirement="demo", **options):
        return self.get(lambda fetcher, step: fetcher.downloader.package(requirement, step), **options)

    def file(self, url, sha256=None, **options):
        return self.get(lambda fetcher, step: fetcher.downloader.file(url, sha256, step), **options)

    def dependencies(self, requirement="demo", **options):
        """Resolved by the real uv, and then downloaded."""
        wheels = self.get(lambda s, step: s.wheels([requirement], step, beside_installed=True), **options)
        return sorted("-".join(wheel.name.split("-")[:2]) for wheel in wheels)

    @staticmethod
    def refused(action, *arguments, **options):
        with pytest.raises(GpubuildError) as refusal:
            action(*arguments, **options)
        return refusal.value.finding


@pytest.fixture(scope="session")
def bare_target(tmp_path_factory):
    return find_target(str(make_venv(tmp_path_factory.mktemp("bare") / "venv")))


@pytest.fixture
def user(tmp_path, bare_target, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(_SETTINGS) or name.lower().endswith("_proxy")
    ]:
        monkeypatch.delenv(name)
    user = User(tmp_path, bare_target, monkeypatch)
    (tmp_path / "bin").mkdir()
    user.set(HOME=tmp_path, XDG_CONFIG_DIRS=tmp_path / "xdg", PATH=f"{tmp_path / 'bin'}:/usr/bin:/bin")
    # Should a setting under test be missed, the request stays on this machine.
    user.set(GPUBUILD_CACHE_DIR=user.cache, PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL="http://127.0.0.1:1/")
    user.set(PIP_RETRIES=0)
    monkeypatch.chdir(tmp_path)
    return user


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield servers.enter_context


@pytest.fixture
def site(serve, user):
    """The user's index."""
    site = serve(Site())
    user.set(PIP_INDEX_URL=site.index)
    return site


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def wheel(tmp_path):
    return stand_in_wheel(tmp_path / "made", "demo", "1")
