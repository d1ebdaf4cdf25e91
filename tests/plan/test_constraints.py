"""A project's files decide the release and the dependencies, and a conflict names its line."""

import shutil

import pytest

from support.commands import gpubuild
from support.environments import make_venv, write_tree
from support.stand_ins import stand_in_toolkit, stand_in_wheel


@pytest.fixture
def plan(venv, tmp_path):
    toolkit = stand_in_toolkit(tmp_path / "cuda", "12.4")

    def run(*options, expect=0):
        words = ["pycuda", "--python", venv, "--cuda-root", toolkit, "--dry-run", "--json", *options]
        return gpubuild(*words, cwd=tmp_path, expect=expect)

    return run


@pytest.mark.parametrize(("wanted", "chosen"), [(">=2022,<2025", "2024.1.2"), ("2025.*", "2025.1.3")])
def test_a_range_takes_its_newest_release(plan, wanted, chosen):
    assert plan("--version", wanted).json["version"] == chosen


@pytest.mark.parametrize("wanted", [">2030", ">=two"])
def test_a_range_with_no_release_is_refused(plan, wanted):
    assert plan("--version", wanted, expect=2).cause["code"] == "unknown-version"


@pytest.mark.parametrize("flag", ["-c", "-r"])
def test_a_file_chooses_the_release_and_replaces_a_dependency(plan, venv, tmp_path, flag):
    venv.pip("install", "--no-index", stand_in_wheel(tmp_path, "numpy", "2.4.6"))
    write_tree(tmp_path, {"pins.txt": "pycuda==2024.1.2\nnumpy==2.3.5\nrequests==2.0\n"})
    result = plan(flag, "pins.txt").json
    assert result["version"] == "2024.1.2" and "numpy==2.3.5" in result["plan"]["add"]
    assert not any("requests" in each for each in result["plan"]["add"])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\npycuda==2018.1", []),
        ("\npycuda==2026.1+cu129.gl", []),
        ("\npytools<2010", []),
        ("numpy<2\nnumpy>=2", []),
        ("\nnumpy==1.26.4", []),
    ],
)
def test_a_conflict_names_its_line(plan, venv, tmp_path, text, options):
    for wheel in (("numpy", "2.4.6"), ("scipy", "1.17", None, ["numpy>=2"])):
        venv.pip("install", "--no-index", stand_in_wheel(tmp_path, *wheel))
    write_tree(tmp_path, {"pins.txt": text})
    cause = plan("-c", "pins.txt", *options, expect=3).cause
    assert cause["code"] == "constraint-conflict" and f"{tmp_path}/pins.txt:2: " in cause["evidence"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "numpy=>1.26"), ("a.txt", "-r gone.txt"), ("uv.lock", "package = 3"), ("a.toml", "")],
)
def test_a_damaged_file_is_refused(plan, tmp_path, name, text):
    write_tree(tmp_path, {name: text})
    assert plan("-c", name, expect=2).cause["code"] == "bad-configuration"


def test_a_change_of_release_is_told_with_the_flag_that_keeps_it(plan, venv, tmp_path):
    venv.pip("install", "--no-index", stand_in_wheel(tmp_path, "pycuda", "2025.1.1"))
    finding = plan().finding("release-changed")
    assert finding["severity"] == "warning" and finding["remedy"].endswith("--version 2025.1.1")
    assert "release-changed" not in plan("--version", "2025.1.1").codes


def test_ruling_out_a_portable_wheel_leaves_its_release(plan, tmp_path):
    write_tree(tmp_path, {"dev.lock": "pycuda!=2026.1+cu129.gl"})
    assert plan("-c", "dev.lock").json["version"] == "2026.1"


def test_a_later_packages_conflict_stops_sync_before_the_first_build(tmp_path):
    table = '[project]\ndependencies = [\n"numpy>=2",\n]\n[tool.gpubuild]\npycuda = true\ntheano = true\n'
    write_tree(tmp_path, {"pyproject.toml": table, "src/a.py": ""})
    make_venv(tmp_path / ".venv")
    result = gpubuild("sync", "--json", cwd=tmp_path / "src", expect=3)
    assert "pyproject.toml:3: numpy>=2" in result.cause["evidence"] and result.json["packages"] == []


def test_a_refused_sync_leaves_no_new_environment(tmp_path):
    table = '[project]\ndependencies = ["pycuda<2000"]\n[tool.uv]\n[tool.gpubuild]\npycuda = true\n'
    write_tree(tmp_path, {"pyproject.toml": table})
    assert "created" in gpubuild("sync", cwd=tmp_path, expect=3).stderr
    assert not (tmp_path / ".venv").exists()


def test_falling_through_to_a_global_python_gets_a_warning(tmp_path):
    system = shutil.which("python3", path="/usr/bin") or pytest.skip("the system has no Python")
    options = ["pycuda", "--cuda-root", stand_in_toolkit(tmp_path / "cuda", "12.4"), "--dry-run", "--json"]
    options.append("--break-system-packages")
    assert "global-python" in gpubuild(*options, env={"PATH": "/usr/bin"}).codes
    assert "global-python" not in gpubuild(*options, "--python", system).codes
