"""SIGKILL before every write of an install and of a rollback, in a real venv with small stand-in wheels."""

import itertools
import shutil

import pytest

from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.copies import PackageNames, copies_inside
from gpubuild.inspect.target import find_target
from gpubuild.install.apply import ChangeSet, apply
from gpubuild.install.journal import Heading
from gpubuild.install.moves import plan_moves
from gpubuild.install.rollback import changes_to_undo, roll_back
from gpubuild.install.stage import Stage
from gpubuild.install.transaction import Move, transact
from gpubuild.runtime.monitor import Monitor
from support.commands import gpubuild
from support.crashes import FILESYSTEMS, completed, killed_at
from support.environments import Environment, overlay, snapshot, write_tree
from support.stand_ins import stand_in_wheel

NAMES = PackageNames("demo", ("demo",), ("demo",))
OLD = {
    "demo/__init__.py": "old",
    "demo/gone.py": "old",
    "demo/sub/deep.py": "old",
    "demo-1.dist-info/RECORD": "demo/__init__.py,,\n../../../bin/demo-tool,,\n",
    "demo-0.5-py3.egg/demo/__init__.py": "older",
    "easy-install.pth": "./demo-0.5-py3.egg\n./other.egg\n",
}


class Scene:
    def __init__(self, environment, scratch):
        self.environment, self.target = environment, find_target(str(environment))
        stage = Stage(self.target, scratch / "stage")
        stage.add_wheel(
            stand_in_wheel(scratch, "demo", "2", {"demo/__init__.py": "new", "demo/added.py": "new"})
        )
        stage.add_wheel(stand_in_wheel(scratch, "needed", "1"))
        toolkit = {self.target.own_folder / "cuda-1.0": write_tree(scratch / "toolkit", {"bin/nvcc": ""})}
        self.moves = plan_moves(stage, NAMES, copies_inside(self.target, NAMES), toolkit)

    def install(self):
        transact(
            self.target.root, Heading("demo", "demo 2", "now", (), {}), self.moves, lambda: None, lambda: None
        )

    def roll_back(self):
        try:
            for change in changes_to_undo(self.target, None):
                roll_back(self.target, change, NAMES, None)
        except UnsupportedError as refusal:
            assert refusal.finding.code == "nothing-to-roll-back"

    def package(self):
        return snapshot(self.environment.site / "demo")


@pytest.fixture
def old(venv):
    write_tree(venv.site, OLD)
    write_tree(venv.root, {"bin/demo-tool": "old"})
    return venv


@pytest.mark.slow
@pytest.mark.parametrize("filesystem", FILESYSTEMS)
@pytest.mark.parametrize("victim", ["install", "roll_back"])
def test_one_rollback_restores_every_byte_after_a_kill_at_any_step(old, tmp_path, filesystem, victim):
    scene = Scene(old, tmp_path)
    before, old_package = old.snapshot(), scene.package()
    completed(scene.install, filesystem)
    new_package = scene.package()
    completed(scene.roll_back, filesystem)
    assert new_package != old_package

    for step in itertools.count():
        if victim == "roll_back":
            completed(scene.install, filesystem)
        was_killed = killed_at(step, getattr(scene, victim), filesystem)
        if filesystem == "atomic":
            assert scene.package() in (old_package, new_package), f"a mixture at step {step}"
            assert (old.site / "needed").exists() or scene.package() == old_package
        completed(scene.roll_back, filesystem)
        assert old.snapshot() == before, f"step {step}"
        if not was_killed:
            break
    assert step > 20


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["install", "roll_back"])
def test_the_same_on_a_real_overlayfs(old, tmp_path, victim):
    before = old.snapshot()
    if victim == "roll_back":
        Scene(old, tmp_path / "first").install()
    scene = None
    for step in itertools.count():
        with overlay(old.root, tmp_path / "image") as root:
            scene = scene or Scene(Environment(root), tmp_path / "second")
            was_killed = killed_at(step, getattr(scene, victim))
            completed(scene.roll_back, "atomic")
            assert snapshot(root) == before, f"step {step}"
        shutil.rmtree(tmp_path / "image.upper")
        shutil.rmtree(tmp_path / "image.work")
        if not was_killed:
            break
    assert step > 20


def kill_during_the_swap(scene):
    for step in itertools.count():
        killed_at(step, scene.install)
        if (scene.environment.site / "demo/added.py").exists():
            return
        scene.roll_back()


@pytest.mark.slow
def test_status_reports_an_unfinished_change_and_rollback_mends_it(old, tmp_path):
    before = old.snapshot()
    kill_during_the_swap(Scene(old, tmp_path))
    crashed = old.snapshot()

    status = gpubuild("status", "--python", old, "--json", expect=1)
    assert status.cause["code"] == "unfinished-change"
    assert status.cause["remedy"] == f"gpubuild rollback --python {old}"
    assert old.snapshot() == crashed

    assert gpubuild("rollback", "--python", old, "--json").json["changed"]
    assert old.snapshot() == before


def test_a_build_recovers_before_it_looks_at_the_environment(old, tmp_path):
    before = old.snapshot()
    kill_during_the_swap(Scene(old, tmp_path))
    result = gpubuild("pycuda", "--python", old, "--cuda-root", tmp_path / "none", expect=3)
    assert "was interrupted, and has been undone" in result.stderr and "was not changed" not in result.stderr
    assert old.snapshot() == before


def test_after_a_crash_rollback_leaves_the_change_before_it_alone(old, tmp_path):
    (tmp_path / "first").write_text("first")
    transact(
        old.root, Heading("x", "x", "", (), {}), [Move(old.site / "x", tmp_path / "first")], print, print
    )
    before = old.snapshot()
    scene = Scene(old, tmp_path)
    assert killed_at(4, scene.install)
    scene.roll_back()
    assert old.snapshot() == before


def test_a_crash_that_was_built_over_is_set_aside_with_its_backup(old, tmp_path):
    scene = Scene(old, tmp_path)
    kill_during_the_swap(scene)
    (old.site / "demo/theirs.py").write_text("someone has run pip since")

    assert gpubuild("rollback", "--python", old, "--json", expect=3).cause["code"] == "files-changed"
    assert (
        "change-abandoned"
        in gpubuild("pycuda", "--python", old, "--cuda-root", "/nowhere", "--json", expect=3).codes
    )
    assert list(old.root.glob("share/gpubuild/journal/*/slot-*/gone.py"))
    gpubuild("status", "--python", old)


@pytest.mark.slow
@pytest.mark.parametrize("filesystem", FILESYSTEMS)
def test_one_rollback_restores_every_byte_after_a_kill_at_any_step_of_an_uninstall(old, tmp_path, filesystem):
    scene, before = Scene(old, tmp_path), old.snapshot()
    change = ChangeSet(Heading("demo", "demo 1", "now", (), {}, "uninstall"), NAMES)

    def uninstall():
        apply(scene.target, change, tmp_path, Monitor(), lambda: None, lambda applied: None)

    for step in itertools.count():
        was_killed = killed_at(step, uninstall, filesystem)
        assert was_killed or not list(old.site.glob("demo*"))
        completed(scene.roll_back, filesystem)
        assert old.snapshot() == before, f"step {step}"
        if not was_killed:
            break
    assert step > 10
