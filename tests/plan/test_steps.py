"""How the planner combines a package with the packages that it needs, on made-up machines."""

from dataclasses import replace

import pytest

from gpubuild.core.errors import UsageError
from gpubuild.core.request import Request
from gpubuild.plan.portable import bare_machine
from gpubuild.plan.steps import Facts, Goal, plan_builds
from gpubuild.plan.wanted import wanted_packages
from gpubuild.platforms.portable import PLATFORMS
from gpubuild.registry import Registry
from support import facts

LINUX = PLATFORMS["linux-x86_64"]


def names(steps):
    return [step.wanted.recipe.name for step in steps]


def test_a_needed_package_comes_first_unless_it_is_installed():
    machine = facts.machine("13.0", 90)
    assert names(facts.steps(Request("scikit-cuda"), machine)) == ["pycuda", "scikit-cuda"]
    assert names(facts.steps(Request("scikit-cuda"), machine, installed={"pycuda"})) == ["scikit-cuda"]


@pytest.mark.parametrize("has_cuda_12", ["libgpuarray", "theano"])
def test_theano_gets_libgpuarrays_cuda_when_an_older_one_would_suit_only_one_of_them(has_cuda_12):
    """Beside PyTorch's CUDA 12 wheels, one package finds all its parts there, and the other does not."""
    packages = wanted_packages([Request("theano")], Registry(), LINUX)
    found = {}
    for package in packages:
        name = package.recipe.name
        survey = facts.machine("13.0", 90, ["12.4"] if name == has_cuda_12 else [])
        found[name] = Facts(replace(survey, needs=package.variant.toolkit_needs))

    libgpuarray, theano = plan_builds(packages, found)

    assert libgpuarray.candidates[0].cuda == ("12.4" if has_cuda_12 == "libgpuarray" else "13.0")
    assert {each.cuda for each in libgpuarray.candidates} == {each.cuda for each in theano.candidates}
    assert all(each.shared_cuda == ("libgpuarray", each.cuda) for each in theano.candidates)


def test_two_requests_that_must_share_cuda_cannot_ask_for_different_versions():
    requests = [Request("libgpuarray", cuda="12.4"), Request("theano", cuda="13.0")]
    with pytest.raises(UsageError, match="must use the same CUDA"):
        wanted_packages(requests, Registry(), LINUX)


def test_a_portable_theano_is_verified_with_the_libgpuarray_that_an_install_would_get():
    machine = facts.machine("13.0", 90)
    packages = wanted_packages([Request("theano")], Registry(), LINUX)
    bare = {each.recipe.name: Facts(bare_machine(each.variant, machine.machine.target)) for each in packages}
    for_wheel = plan_builds(packages, bare, Goal.PORTABLE)[0].candidates[0].plan
    for_install = facts.steps(Request("theano"), machine)[0].candidates[0].plan
    assert for_wheel.source == for_install.source and for_wheel.variant.options.prebuilt


def test_only_a_build_that_did_not_ask_for_linalg_may_fall_back_to_none():
    def linalg_choices(**options):
        step = facts.steps(Request("scikit-cuda", options), facts.machine("13.0", 90), {"pycuda"})[0]
        return list(dict.fromkeys(each.plan.variant.options.has_linalg for each in step.candidates))

    assert linalg_choices() == [True, False]
    assert linalg_choices(linalg=True) == [True]
