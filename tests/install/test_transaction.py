import hashlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from gpubuild.install.backups import merge_old_backups
from gpubuild.install.journal import Heading, read_changes
from gpubuild.install.transaction import Move, transact
from gpubuild.platforms import host
from support.commands import gpubuild
from support.environments import Environment, mounted, snapshot, write_tree


def change(environment, scratch, text, package="pycuda", check=lambda: None):
    source = write_tree(scratch / f"{package}-{text}", {"__init__.py": text})
    heading = Heading(package, f"{package} {text}", "now", (package,), {})
    transact(environment.root, heading, [Move(environment.site / package, source)], check, lambda: None)


def content(environment, package="pycuda"):
    return (environment.site / package / "__init__.py").read_text()


@pytest.fixture
def old(venv):
    write_tree(venv.site, {"pycuda/__init__.py": "old"})
    return venv


def test_rollbacks_go_back_one_change_at_a_time(old, tmp_path):
    before = old.snapshot()
    change(old, tmp_path, "first")
    change(old, tmp_path, "second")
    gpubuild("rollback", "--python", old)
    assert content(old) == "first"
    gpubuild("rollback", "pycuda", "--python", old)
    assert old.snapshot() == before
    assert gpubuild("rollback", "--python", old, "--json", expect=3).cause["code"] == "nothing-to-roll-back"


def test_rollback_of_one_package_leaves_a_later_change_of_another(old, tmp_path):
    change(old, tmp_path, "new")
    change(old, tmp_path, "later", package="other")
    gpubuild("rollback", "pycuda", "--python", old)
    assert (content(old), content(old, "other")) == ("old", "later")


@pytest.mark.parametrize(
    "meddle",
    [
        lambda site: (site / "pycuda/__init__.py").write_text("edited"),
        lambda site: (site / "pycuda/extra.py").touch(),
        lambda site: next(site.parents[2].glob("share/*/journal/*/slot-*/__init__.py")).write_text("rotten"),
    ],
    ids=["edited", "added to", "backup damaged"],
)
def test_rollback_changes_nothing_once_files_have_changed(old, tmp_path, meddle):
    change(old, tmp_path, "new")
    meddle(old.site)
    before = old.snapshot()
    result = gpubuild("rollback", "--python", old, "--json", expect=3)
    assert result.cause["code"] == "files-changed" and str(old.site / "pycuda") in result.cause["evidence"]
    assert not result.json["changed"] and old.snapshot() == before
    assert f"backup is in {old.root}/share/gpubuild/journal/" in result.cause["evidence"]


def test_bytecode_is_not_a_change(old, tmp_path):
    change(old, tmp_path, "new")
    write_tree(old.site, {"pycuda/__pycache__/x.pyc": ""})
    gpubuild("rollback", "--python", old)
    assert content(old) == "old"


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_failed_or_interrupted_check_puts_everything_back(old, tmp_path, error):
    def check():
        assert content(old) == "new"
        raise error

    before = old.snapshot()
    with pytest.raises(error):
        change(old, tmp_path, "new", check=check)
    assert old.snapshot() == before


def test_ctrl_c_in_the_middle_of_the_swap_puts_everything_back(old, tmp_path, monkeypatch):
    def exchange(one, other, real=host.exchange):
        os.kill(os.getpid(), signal.SIGINT)
        return real(one, other)

    monkeypatch.setattr(host, "exchange", exchange)
    before, handler = old.snapshot(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        change(old, tmp_path, "new")
    signal.signal(signal.SIGINT, handler)
    assert old.snapshot() == before


def test_backups_are_bounded_for_each_package_and_can_be_pruned(old, tmp_path):
    change(old, tmp_path, "only", package="other")
    for number in range(5):
        change(old, tmp_path, str(number))
    merge_old_backups(old.root)
    assert [each.heading.title for each in read_changes(old.root)] == [
        "other only",
        "pycuda 1",
        "pycuda 2",
        "pycuda 3",
        "pycuda 4",
    ]
    assert len(gpubuild("cache", "prune", "--backups", "--python", old, "--json").json["removed"]) == 5
    assert content(old) == "4" and not (old.root / "share").exists()


def test_pruning_backups_spares_the_young_and_tells_what_it_freed(old, tmp_path):
    change(old, tmp_path, "last year's")
    for file in old.root.glob("share/gpubuild/journal/*/*"):
        os.utime(file, (0, 0))
    change(old, tmp_path, "today's")
    prune = ["cache", "prune", "--backups", "--python", old, "--json", "--older-than", "30"]
    assert [len(gpubuild(*prune).json["removed"]) for _ in range(2)] == [1, 0]
    assert gpubuild(*prune, "--all").json["freed"] > len("last year's") and read_changes(old.root) == []


@pytest.mark.parametrize("damage", ["", "{", '{"format": 1}', "[]", "edit"])
def test_damage_to_one_copy_of_the_plan_loses_nothing(old, tmp_path, damage):
    before = old.snapshot()
    change(old, tmp_path, "new")
    plan = next(old.root.glob("share/gpubuild/journal/*/plan.json"))
    plan.write_text(plan.read_text().replace("site-packages", "elsewhere") if damage == "edit" else damage)
    gpubuild("rollback", "--python", old)
    assert old.snapshot() == before


def test_a_lost_state_is_taken_for_an_unfinished_change(old, tmp_path):
    before = old.snapshot()
    change(old, tmp_path, "new")
    next(old.root.glob("share/gpubuild/journal/*/committed")).unlink()
    gpubuild("rollback", "--python", old)
    assert old.snapshot() == before


def test_with_both_copies_damaged_the_install_stays_whole(old, tmp_path):
    change(old, tmp_path, "new")
    for plan in old.root.glob("share/gpubuild/journal/*/plan*.json"):
        plan.write_bytes(b"\xff\0")
    before = old.snapshot()
    assert gpubuild("rollback", "--python", old, "--json", expect=3).cause["code"] == "journal-damaged"
    assert gpubuild("status", "--python", old, "--json").codes == ["journal-damaged"]
    assert old.snapshot() == before


def test_an_uninstall_in_format_1_is_read_as_an_uninstall(old, tmp_path):
    change(old, tmp_path, "new")
    for file in old.root.glob("share/gpubuild/journal/*/plan*.json"):
        plan = json.loads(file.read_text())["plan"]
        del plan["heading"]["action"]
        plan["action"] = "uninstall"
        checksum = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()
        file.write_text(json.dumps({"format": 1, "sha256": checksum, "plan": plan}))
    assert [stored.heading.action for stored in read_changes(old.root)] == ["uninstall"]


def test_a_journal_from_a_later_release_is_left_alone(old, tmp_path):
    change(old, tmp_path, "new")
    for plan in old.root.glob("share/gpubuild/journal/*/plan*.json"):
        plan.write_text(json.dumps({"format": 99}))
    assert gpubuild("rollback", "--python", old, "--json", expect=3).cause["code"] == "journal-too-new"


def test_a_copied_environment_rolls_back_itself_and_not_the_original(old, tmp_path):
    change(old, tmp_path, "new")
    copy = Environment(Path(shutil.copytree(old.root, tmp_path / "copy", symlinks=True)))
    gpubuild("rollback", "--python", copy)
    assert (content(copy), content(old)) == ("old", "new")


def test_site_packages_may_be_a_mount_of_its_own(venv, tmp_path):
    volume = write_tree(tmp_path / "volume", {"pycuda/__init__.py": "old"})
    before = snapshot(volume)
    with mounted(venv.site, "--bind", volume):
        change(venv, tmp_path, "new")
        assert content(venv) == "new"
        gpubuild("rollback", "--python", venv)
    assert snapshot(volume) == before
