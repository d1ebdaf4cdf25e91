"""Windows cannot rename or delete a file that a virus scanner has open. Stand-ins raise its errors here."""

import os
import time
from pathlib import Path

import pytest

from gpubuild.core import fs
from gpubuild.platforms import host
from gpubuild.platforms.system import System
from gpubuild.runtime.cache import Cache
from support.environments import write_tree

SHARING_VIOLATION = 32


class StandInScanner:
    """Holds every file for a number of seconds, on a clock that only `time.sleep` moves."""

    def __init__(self, monkeypatch, seconds, winerror=SHARING_VIOLATION):
        self.waited, self._seconds, self._winerror = 0.0, seconds, winerror
        monkeypatch.setattr(time, "sleep", self._sleep)
        for owner, name in ((os, "rename"), (os, "replace"), (Path, "unlink"), (Path, "rmdir")):
            monkeypatch.setattr(owner, name, self._refusing(getattr(owner, name)))

    def _sleep(self, seconds):
        self.waited += seconds

    def _refusing(self, function):
        def call(*arguments, **options):
            if self.waited < self._seconds:
                error = PermissionError("the file is in use")
                if self._winerror:
                    error.winerror = self._winerror
                raise error
            return function(*arguments, **options)

        return call


ACTIONS = {
    "rename": lambda path: host.rename(path, path.with_name("moved")),
    "replace": lambda path: fs.replace(path, path.with_name("moved")),
    "remove": fs.remove,
}


@pytest.fixture
def folder(tmp_path):
    return write_tree(tmp_path / "folder", {"file": ""})


@pytest.mark.parametrize("action", ACTIONS)
def test_a_file_that_is_held_for_nine_seconds_is_waited_for(folder, action):
    with pytest.MonkeyPatch.context() as patch:
        StandInScanner(patch, seconds=9)
        ACTIONS[action](folder)
    assert not folder.exists()


@pytest.mark.parametrize("action", ACTIONS)
def test_the_wait_ends_after_ten_seconds(folder, action):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(PermissionError):
        scanner = StandInScanner(patch, seconds=60)
        ACTIONS[action](folder)
    assert scanner.waited == pytest.approx(10, abs=0.5)


def test_an_error_that_is_not_from_windows_is_raised_at_once(folder):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(PermissionError):
        scanner = StandInScanner(patch, seconds=60, winerror=None)
        fs.remove(folder)
    assert scanner.waited == 0


def test_the_default_cache_on_windows_is_outside_appdata(monkeypatch, tmp_path):
    monkeypatch.delenv("GPUBUILD_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(host, "system", lambda: System("windows"))
    stand_in_appdata = tmp_path / "AppData/Local"
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name, **_: stand_in_appdata / name)
    assert Cache.locate().root == tmp_path / ".cache/gpubuild"
