"""Against a stand-in driver that notes each start, and fails once a file says so."""

import sys
from pathlib import Path

import pytest

from gpubuild.inspect import known_gpus
from gpubuild.inspect.driver import inspect_driver
from gpubuild.platforms import host
from support.commands import gpubuild
from support.stand_ins import DRIVER_SOURCE, stand_in_library, stand_in_toolkit

pytestmark = pytest.mark.slow

WATCHED = """
#include <stdio.h>
#include <unistd.h>
static int started(void) {
  FILE *starts = fopen(FOLDER "/starts", "a");
  fputc('.', starts), fclose(starts);
  return access(FOLDER "/broken", F_OK) ? 0 : 999;
}
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.records = folder, folder / "records"
        self.records.mkdir()
        self.fit(86)

    def fit(self, architecture):
        macros = [
            "-DVERSION=13000",
            "-DSTATUS=started()",
            f"-DARCHITECTURE={architecture}",
            "-DOTHER_ATTRIBUTES=0",
        ]
        source = f'#define FOLDER "{self.folder}"\n{WATCHED}{DRIVER_SOURCE}'
        stand_in_library(self.folder / "libcuda.so.1", source, *macros)

    def ask(self):
        return known_gpus.driver_for_planning(Path(sys.executable), self.records)

    @property
    def starts(self):
        return len((self.folder / "starts").read_text())


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    (tmp_path / "boot").write_text("one")
    monkeypatch.setattr(host, "boot_id", (tmp_path / "boot").read_text)
    monkeypatch.setattr(host, "device_nodes", lambda: list(map(str, tmp_path.glob("nvidia*"))))
    return Machine(tmp_path)


def test_the_same_answer_comes_without_a_second_start(machine):
    first, second = machine.ask(), machine.ask()
    assert machine.starts == 1
    assert first == second == inspect_driver(Path(sys.executable))


@pytest.mark.parametrize(
    "change",
    [
        lambda machine, _: (machine.folder / "boot").write_text("two"),
        lambda machine, _: (machine.folder / "nvidia1").touch(),
        lambda machine, _: machine.fit(86),
        lambda _, monkeypatch: monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7"),
        lambda machine, _: next(machine.records.iterdir()).write_text('[{"name": "Sta'),
        lambda machine, _: next(machine.records.iterdir()).write_text("[7]"),
    ],
    ids=["reboot", "granted GPU", "new driver", "variable", "cut record", "wrong record"],
)
def test_after_a_change_the_driver_is_asked_again(machine, monkeypatch, change):
    before = machine.ask()
    change(machine, monkeypatch)
    assert (machine.ask(), machine.starts) == (before, 2)


def test_a_failure_is_not_remembered(machine):
    (machine.folder / "broken").touch()
    assert machine.ask().status == 999
    (machine.folder / "broken").unlink()
    assert machine.ask().gpus


def test_plans_use_the_record_and_doctor_does_not(machine, venv, tmp_path):
    plan = [
        "pycuda",
        "--python",
        venv,
        "--dry-run",
        "--cuda-root",
        stand_in_toolkit(tmp_path / "cuda", "13.0"),
    ]
    new_cache = {"GPUBUILD_CACHE_DIR": tmp_path / "cache"}
    assert all("sm_86" in gpubuild(*plan, env=new_cache).stderr for _ in range(2))
    assert machine.starts == 1
    (machine.folder / "broken").touch()
    assert gpubuild("doctor", "--python", venv, "--json", env=new_cache, expect=1).finding(
        "driver-init-failed"
    )
    machine.fit(61)
    (machine.folder / "broken").unlink()
    assert gpubuild(*plan, "--json", env=new_cache, expect=3).cause["code"] == "gpu-arch-unsupported"
