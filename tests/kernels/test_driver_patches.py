"""The defects of upstream's driver module that gpubuild patches."""

import shutil
import sysconfig

import pytest

from support import CHECKOUT
from support.commands import attempt
from support.environments import write_tree
from support.stand_ins import stand_in_driver

pytestmark = pytest.mark.slow


@pytest.fixture
def willing_driver(first_build, tmp_path):
    """Return the variables for a stand-in driver in which every call succeeds, except those given."""

    def variables(**results):
        succeeding = dict.fromkeys(first_build.driver_calls, 0)
        return stand_in_driver(tmp_path / "driver", 13000, architecture=90, results=succeeding | results)

    return variables


@pytest.mark.parametrize("check", ["registered_memory", "integers"])
def test_the_driver_function_works(run_program, willing_driver, driver, check):
    assert run_program("use_driver.py", check, env={} if driver.gpus else willing_driver()) == "passed"


@pytest.mark.parametrize(
    ("ptx", "status", "outcome"),
    [(b".version 99.0\n.target sm_80\n", 222, "1 skipped"), (b"nonsense", 200, "1 failed")],
)
def test_the_suite_skips_ptx_that_is_too_new_for_the_driver(
    first_build, willing_driver, driver, tmp_path, ptx, status, outcome
):
    test = f"import pycuda.autoinit\ndef test_ptx():\n    pycuda.driver.module_from_buffer({ptx!r})\n"
    suite = write_tree(tmp_path / "suite", {"test_ptx.py": test})
    shutil.copy(CHECKOUT / "recipes/pycuda/probes/suite_conftest.py", suite / "conftest.py")
    stand_in = {} if driver.gpus else willing_driver(cuModuleLoadDataEx=status)
    variables = stand_in | {"PYTHONPATH": sysconfig.get_path("purelib")}
    ran = attempt(first_build.environment.python, "-m", "pytest", "-q", env=variables, cwd=suite)
    assert outcome in ran.stdout.splitlines()[-1], ran
