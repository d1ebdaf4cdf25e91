"""Downloads through the user's configured index, against a server on loopback."""

import base64
import functools
import http.server
import os
import threading

import pytest

from gpubuild.core.errors import UnsupportedError
from gpubuild.core.request import PackageSources
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.index import read_index_settings
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor
from support.commands import gpubuild
from support.environments import write_tree
from support.stand_ins import stand_in_toolkit, stand_in_wheel, tarball

PASSWORD = "s3cr3t-pass"


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode():
            super().do_GET()
        else:
            self.send_error(401)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy")
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("GPUBUILD_CACHE_DIR", str(tmp_path / "cache"))
    stand_in_wheel(tmp_path / "index/demo", "demo", "1")
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "index")
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/"
    server.shutdown()
    server.server_close()


def fetch(prefix, requirement, offline=False, **options):
    cache, monitor = Cache.locate(), Monitor()
    with cache.in_use(monitor), monitor.step("download") as step:
        return Downloader(read_index_settings(prefix, PackageSources(offline)), cache).package(
            requirement, step, **options
        )


def test_the_environments_pip_conf_is_followed_and_the_download_kept(index, tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_bytes(f"\ufeff[global]\r\nindex-url = {index}\r\n".encode())
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    wheel = fetch(tmp_path, "demo")
    assert (
        wheel == fetch(tmp_path, "demo", offline=True) == tmp_path / "cache/downloads/demo-1-py3-none-any.whl"
    )

    whole = wheel.read_bytes()
    wheel.write_bytes(b"rot")
    assert fetch(tmp_path, "demo").read_bytes() == whole


def test_uvs_index_is_followed_with_no_uv_on_path(index, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("UV_DEFAULT_INDEX", index)
    assert fetch(tmp_path, "demo").name == "demo-1-py3-none-any.whl"


def test_an_archive_with_the_wrong_hash_is_not_kept(index, tmp_path, monkeypatch):
    tarball(write_tree(tmp_path / "forged", {"setup.py": ""}), tmp_path / "index/demo/demo-1.tar.gz")
    monkeypatch.setenv("PIP_INDEX_URL", index)
    with pytest.raises(UnsupportedError) as refusal:
        fetch(tmp_path, "demo==1", sdist_sha256="0" * 64)
    assert refusal.value.finding.code == "hash-mismatch" and not list(tmp_path.glob("cache/downloads/*"))


@pytest.mark.parametrize("fault", ["lacks the package", "wrong password", "no network"])
def test_a_failed_download_is_explained_and_shows_no_password(index, venv, tmp_path, fault):
    if fault == "wrong password":
        index = index.replace("me:", "you:")
    elif fault == "no network":
        index = index.rpartition(":")[0] + ":1/"
    variables = {"PIP_INDEX_URL": index, "PIP_RETRIES": "0"}
    before = venv.snapshot()
    toolkit = stand_in_toolkit(tmp_path / "cuda", "12.4")
    result = gpubuild(
        "pycuda", "--python", venv, "--cuda-root", toolkit, "-v", "--json", env=variables, expect=3
    )
    assert result.cause["code"] == "download-failed" and "--offline" in result.cause["remedy"]
    logs = "".join(path.read_text() for path in tmp_path.glob("cache/logs/*/*"))
    assert PASSWORD not in repr(result) + logs and venv.snapshot() == before
