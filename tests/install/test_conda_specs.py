"""A restored conda package's dependencies are compared with the environment by conda's own rules."""

import json

import pytest

from gpubuild.inspect.conda import conda_records
from gpubuild.install.conda_specs import unmet_dependencies
from support.environments import write_tree

INSTALLED = ["numpy-1.26.4-py311_0", "python_abi-3.11-4_cp311", "openssl-1.1.1w-h0_0", "odd-1..2?-0"]


def unmet(prefix, spec):
    files = {f"conda-meta/{name}.json": "{}" for name in INSTALLED}
    write_tree(prefix, {**files, "conda-meta/demo-1-0.json": json.dumps({"depends": [spec]})})
    records = conda_records(prefix)
    return unmet_dependencies(next(record for record in records if record.name == "demo"), records)


@pytest.mark.parametrize(
    "spec",
    [
        "numpy",
        "numpy>=1.21,<2.0a0",
        "numpy <1|1.26.*",
        "python_abi 3.11.* *_cp311",
        "openssl >=1.1.1t,<1.1.2a",
        "__glibc >=2.17",
        "odd >=1",
        "numpy >=[",
    ],
)
def test_a_dependency_that_is_met_or_unreadable_is_not_reported(tmp_path, spec):
    assert unmet(tmp_path, spec) == []


@pytest.mark.parametrize(
    "spec", ["boost", "numpy >=2", "python_abi 3.11.* *_pypy311", "openssl >=3.0.8,<4.0a0"]
)
def test_a_missing_package_version_or_build_is_reported(tmp_path, spec):
    assert unmet(tmp_path, spec) == [spec]
