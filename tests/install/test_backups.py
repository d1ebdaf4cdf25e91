"""Old backups are merged, so that their number is bounded and the original copy can still be restored."""

import itertools
import shutil

import pytest

from gpubuild.inspect.copies import PackageNames
from gpubuild.inspect.target import find_target
from gpubuild.install.apply import ChangeSet, apply
from gpubuild.install.journal import Heading, State, read_changes
from gpubuild.install.rollback import changes_to_undo, roll_back
from gpubuild.install.stage import Stage
from gpubuild.runtime.monitor import Monitor
from support.commands import gpubuild
from support.crashes import killed_at
from support.environments import write_tree
from support.stand_ins import stand_in_wheel

NAMES = PackageNames("demo", ("demo",))


@pytest.fixture
def target(venv):
    write_tree(venv.site, {"demo/__init__.py": "original", "demo-0.dist-info/RECORD": ""})
    return find_target(str(venv))


@pytest.fixture
def install(target, tmp_path):
    """Install a version of the package, with other wheels as dependencies. Version None uninstalls it."""
    numbers = itertools.count()

    def run(version, *dependencies):
        (scratch := tmp_path / f"scratch-{next(numbers)}").mkdir(exist_ok=True)
        stage = Stage(target, scratch / "stage")
        for name, number in [("demo", version), *dependencies] if version else []:
            stage.add_wheel(stand_in_wheel(scratch, name, str(number)))
        change = ChangeSet(Heading("demo", f"demo {version}", "now", (), {}), NAMES, stage=stage)
        apply(target, change, scratch, Monitor(), lambda: None, lambda _: None)

    return run


def roll_back_everything(target):
    while any(change.state != State.PRUNED for change in read_changes(target.root)):
        for change in changes_to_undo(target, None):
            roll_back(target, change, NAMES, None)


def titles(target):
    return [change.heading.title for change in read_changes(target.root)]


@pytest.mark.parametrize(
    "versions", [[1, 2, 3, 4], range(1, 10), [None, 1, 2, None, 1, 2, 1, 3]], ids=["four", "nine", "mixed"]
)
def test_the_original_copy_is_restored_after_any_number_of_changes(venv, target, install, versions):
    before = venv.snapshot()
    for version in versions:
        install(version)
    assert len(titles(target)) == 4
    for _ in range(4):
        gpubuild("rollback", "--python", venv)
    assert venv.snapshot() == before


def test_the_last_three_changes_stay_separate(target, install):
    for version in range(1, 8):
        install(version)
    assert titles(target) == ["demo 4", "demo 5", "demo 6", "demo 7"]


def test_dependencies_of_merged_changes_are_undone_too(venv, target, install):
    write_tree(venv.site, {"theirs/__init__.py": "", "theirs-0.dist-info/RECORD": "theirs/__init__.py,,\n"})
    before = venv.snapshot()
    install(1)
    install(2, ("added", 1))
    install(3, ("theirs", 1))
    for version in range(4, 9):
        install(version)
    roll_back_everything(target)
    assert venv.snapshot() == before


def test_a_copy_that_the_user_installed_between_builds_is_restored(venv, target, install):
    install(1)
    write_tree(venv.site, {"demo/__init__.py": "patched by hand"})
    for version in range(2, 9):
        install(version)
    for _ in range(4):
        gpubuild("rollback", "--python", venv)
    assert (venv.site / "demo/__init__.py").read_text() == "patched by hand"


def test_the_backup_of_an_abandoned_change_is_kept(target, install):
    install(1)
    (abandoned,) = read_changes(target.root)
    abandoned.enter(State.ABANDONED)
    for version in range(2, 8):
        install(version)
    assert [file.read_text() for file in abandoned.folder.glob("slot-*/__init__.py")] == ["original"]


def test_pruning_on_request_deletes_the_original_too(venv, target, install):
    for version in range(1, 6):
        install(version)
    gpubuild("cache", "prune", "--backups", "--python", venv)
    assert titles(target) == []


@pytest.mark.slow
def test_a_kill_at_any_write_of_a_merge_keeps_the_original(venv, target, install, tmp_path):
    before = venv.snapshot()
    for version in range(1, 5):
        install(version)
    shutil.copytree(venv.root, tmp_path / "saved", symlinks=True)
    for step in itertools.count():
        was_killed = killed_at(step, lambda: install(5))
        roll_back_everything(target)
        assert venv.snapshot() == before, step
        if not was_killed:
            break
        for folder in (venv.root, *tmp_path.glob("scratch-*")):
            shutil.rmtree(folder)
        shutil.copytree(tmp_path / "saved", venv.root, symlinks=True)
