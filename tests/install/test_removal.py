"""Whatever a RECORD or a conda record lists, only the copy's own files in the environment go."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.copies import PackageNames, copies_inside
from gpubuild.inspect.target import find_target
from gpubuild.install.removal import plan_removal, refuse_system_files
from support.environments import write_tree

NAMES = PackageNames("demo", ("demo",), ("demo",))


def going(environment):
    target = find_target(str(environment))
    paths = plan_removal(target, copies_inside(target, NAMES)).paths
    return sorted(
        str(p.relative_to(environment.site if p.is_relative_to(environment.site) else environment.root))
        for p in paths
    )


@pytest.fixture
def traps(venv, tmp_path):
    """Paths below the environment's root that must survive being listed."""
    write_tree(tmp_path, {"outside/precious": ""})
    write_tree(venv.site, {"other/shared.py": "", "other-1.dist-info/RECORD": "other/shared.py,,\n"})
    write_tree(venv.root, {"share/gpubuild/journal/x": "", "data/theirs": "", "demo-data/deep/ours": ""})
    (venv.site / "door").symlink_to(tmp_path / "outside")
    site = venv.site.relative_to(venv.root)
    inside = ["bin/python", "bin/activate", "pyvenv.cfg", "lib64", "data", ".", "share/gpubuild/journal/x"]
    outside = ["../outside/precious", "../outside", "..", str(tmp_path / "outside/precious"), "/"]
    return [*inside, *outside, f"{site}", f"{site}/door/precious", f"{site}/other/shared.py", "nul\0"]


def test_a_record_is_not_trusted(venv, traps):
    rows = [path if path.startswith("/") else f"../../../{path}" for path in [*traps, "demo-data/deep/ours"]]
    write_tree(
        venv.site, {"demo/x.py": "", "demo-1.dist-info/RECORD": "".join(f"{row},,\n" for row in rows) + '"'}
    )
    assert going(venv) == ["demo", "demo-1.dist-info", "demo-data/deep"]


def test_a_conda_record_is_not_trusted(venv, traps):
    record = {"files": [*traps, "demo-data/deep/ours", 7, "conda-meta/history"]}
    write_tree(venv.root, {"conda-meta/demo-1-0.json": json.dumps(record), "conda-meta/history": ""})
    assert going(venv) == ["conda-meta/demo-1-0.json", "demo-data/deep"]


def test_a_linked_package_folder_loses_the_link_only(venv):
    source = write_tree(venv.root / "src/demo", {"__init__.py": ""})
    (venv.site / "demo").symlink_to(source)
    write_tree(venv.site, {"demo-1.dist-info/RECORD": "demo/__init__.py,,\n"})
    assert going(venv) == ["demo", "demo-1.dist-info"]


def test_a_conda_package_with_an_unlink_script_is_refused(venv):
    script = "bin/.demo-pre-unlink.sh"
    write_tree(venv.root, {"conda-meta/demo-1-0.json": json.dumps({"files": [script]}), script: ""})
    with pytest.raises(UnsupportedError) as refusal:
        going(venv)
    assert refusal.value.finding.remedy.startswith(f"conda remove --force --prefix {venv} demo")


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs dpkg")
def test_files_of_the_operating_system_are_never_taken(venv, tmp_path):
    system = replace(find_target(str(venv)), is_venv=False)
    refuse_system_files(system, [tmp_path])
    with pytest.raises(UnsupportedError) as refusal:
        refuse_system_files(system, [Path("/usr/bin/dpkg")])
    assert refusal.value.finding.code == "owned-by-system"
