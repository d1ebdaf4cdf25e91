"""Which CUDA a portable wheel can be built with."""

import pytest

from gpubuild.core.errors import GpubuildError
from gpubuild.core.request import Request
from gpubuild.plan.portable import bare_machine
from gpubuild.plan.steps import Facts, Goal, plans_for
from gpubuild.plan.wanted import wanted_packages
from gpubuild.platforms.portable import PLATFORMS
from gpubuild.registry import Registry
from support.facts import machine


def planned_cuda(platform, cuda, package="pycuda"):
    request, target = Request(package, cuda=cuda), machine().machine.target
    wanted = wanted_packages([request], Registry(), PLATFORMS[platform])[-1]
    plans, _ = plans_for(wanted, Facts(bare_machine(wanted.variant, target)), Goal.PORTABLE)
    return str(plans[0].toolkit.orders[0].version)


def refusal(*arguments):
    with pytest.raises(GpubuildError) as raised:
        planned_cuda(*arguments)
    return raised.value.finding


@pytest.mark.parametrize(("jetpack_cuda", "usable"), [("11.4", "11.8"), ("12.2", "12.3")])
def test_a_jetpack_cuda_with_no_arm_wheels_is_refused_with_one_that_works(jetpack_cuda, usable):
    finding = refusal("linux-aarch64", jetpack_cuda)
    assert finding.code == "toolkit-unobtainable"
    assert f"--cuda {usable}" in finding.remedy
    assert planned_cuda("linux-aarch64", usable) == usable


def test_for_cuda_10_the_remedy_is_to_build_on_the_machine():
    assert "run gpubuild on the machine" in refusal("linux-aarch64", "10.2").remedy


def test_a_package_that_writes_ptx_is_not_sent_to_a_newer_cuda():
    assert "--cuda 11.8" not in refusal("linux-x86_64", "11.4", "libgpuarray").remedy


@pytest.mark.parametrize(("platform", "expected"), [("linux-x86_64", "12.0"), ("linux-aarch64", "12.3")])
def test_the_oldest_cuda_12_is_one_that_has_wheels_for_the_platform(platform, expected):
    assert planned_cuda(platform, None, "theano") == expected
