"""Which cuDNN Theano gets, for stand-in toolkits on made-up machines."""

import pytest
from packaging.requirements import Requirement

from gpubuild.core.errors import GpubuildError
from gpubuild.core.parts import CUDNN_WHEELS, ToolkitNeeds
from gpubuild.core.request import Request
from gpubuild.inspect import toolkits
from gpubuild.obtain.toolkit import wheel_pins
from gpubuild.plan.portable import nvidia_requirements
from gpubuild.plan.view import expected_toolkit, notes
from gpubuild.platforms import host
from gpubuild.platforms.system import System
from support import facts
from support.environments import write_tree
from support.stand_ins import stand_in_toolkit

NEEDS = ToolkitNeeds(("headers", "cudnn"), writes_ptx=True)
MULTIARCH = f"{host.system().machine}-linux-gnu"


def stand_in_cudnn(root, version, include="include", lib="lib64"):
    major, minor = version.split(".")
    macros = f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n"
    header = "cudnn.h" if int(major) < 8 else "cudnn_version.h"
    files = {f"{include}/cudnn.h": "", f"{include}/{header}": macros, f"{lib}/libcudnn.so.{major}": ""}
    write_tree(root, files)


@pytest.fixture
def usr(tmp_path, monkeypatch):
    monkeypatch.setattr(toolkits, "_SYSTEM_LIBRARIES", tmp_path / "usr")
    return tmp_path / "usr"


@pytest.fixture
def plan(tmp_path, usr):
    """Return a function that plans Theano with one installed toolkit, and a driver of the same version."""

    def make(version, gpu, cudnn=None, jetson=False, **request):
        root = stand_in_toolkit(tmp_path / "cuda", version)
        if cudnn:
            stand_in_cudnn(root, cudnn)
        needs = NEEDS if request.get("options", {}).get("cudnn", True) else NEEDS.only(["headers"])
        toolkit = toolkits.describe_toolkit(root, "a usual place", needs, System(is_jetson=jetson))
        return facts.plan(Request("theano", **request), facts.machine(version, gpu, [toolkit], jetson=jetson))

    return make


def refusal(plan, *arguments, **options):
    with pytest.raises(GpubuildError) as raised:
        plan(*arguments, **options)
    return raised.value.finding


@pytest.mark.parametrize(("cudnn", "gpu"), [("9.10", 70), ("9.11", 75), ("8.9", 61), ("7.6", 61)])
def test_an_installed_cudnn_that_supports_the_gpu_is_used(plan, cudnn, gpu):
    assert plan("12.4", gpu, cudnn).toolkit.orders == ()


@pytest.mark.parametrize("gpu", [52, 61, 70])
def test_an_installed_cudnn_that_dropped_the_gpu_is_passed_over(plan, gpu):
    choice = plan("12.4", gpu, "9.11").toolkit
    assert choice.installed is None
    assert [order.base for order in choice.orders if order.base] == []
    assert "has cuDNN 9.11, which is too new" in choice.passed_over[0]


def test_a_named_toolkit_whose_cudnn_dropped_the_gpu_is_refused(plan, tmp_path):
    finding = refusal(plan, "12.4", 70, "9.13", cuda_root=tmp_path / "cuda")
    assert finding.code == "gpu-arch-unsupported"
    assert f"gpubuild theano --no-cudnn --cuda-root {tmp_path / 'cuda'}" in finding.remedy


@pytest.mark.parametrize(("cuda", "newer", "is_allowed"), [(12, "9.11.0", False), (13, "9.25.0", True)])
def test_a_portable_wheel_allows_no_cudnn_that_drops_a_gpu_of_its_cuda(cuda, newer, is_allowed):
    made = facts.plan(Request("theano", cuda=f"{cuda}.0"), facts.machine())
    (declared,) = map(Requirement, nvidia_requirements(made, [CUDNN_WHEELS[cuda]]))
    assert "9.10.2" in declared.specifier
    assert (newer in declared.specifier) == is_allowed


def test_with_no_driver_the_oldest_gpu_of_cudnn_is_named():
    made = facts.plan(Request("theano", cuda="11.8"), facts.machine())
    assert "a GPU of architecture sm_50 or newer" in notes(made, expected_toolkit(made))[0].summary


@pytest.mark.parametrize("include", ["include", f"include/{MULTIARCH}"])
@pytest.mark.parametrize(
    ("cuda", "gpu", "cudnn", "jetson"),
    [
        ("10.2", 53, "8.2", True),
        ("11.4", 87, "8.6", True),
        ("12.6", 87, "9.3", True),
        ("10.2", 75, "7.6", False),
        ("11.4", 37, "8.2", False),
    ],
)
def test_the_systems_cudnn_serves_a_jetson_or_an_old_toolkit(plan, usr, cuda, gpu, cudnn, jetson, include):
    stand_in_cudnn(usr, cudnn, include, f"lib/{MULTIARCH}")
    choice = plan(cuda, gpu, jetson=jetson).toolkit
    assert choice.orders == ()
    assert choice.installed.library("cudnn").parent == usr / "lib" / MULTIARCH


def test_a_recent_toolkit_gets_its_own_cudnn_since_the_systems_may_be_for_another_cuda(plan, usr):
    stand_in_cudnn(usr, "8.2", lib=f"lib/{MULTIARCH}")
    assert plan("12.4", 86).toolkit.orders[0].base.missing == ("cudnn",)


@pytest.mark.parametrize("asked", [None, "11.4"])
def test_cuda_11_4_is_completed_with_the_cudnn_wheel_alone(plan, asked):
    (order,) = plan("11.4", 75, cuda=asked).toolkit.orders
    assert wheel_pins(order, fetcher=None, step=None) == [CUDNN_WHEELS[11]]


@pytest.mark.parametrize(
    ("cuda", "gpu", "jetson"),
    [("10.2", 75, False), ("11.4", 37, False), ("11.8", 37, False), ("11.4", 87, True)],
)
def test_where_no_cudnn_can_be_had_the_remedy_is_no_cudnn(plan, cuda, gpu, jetson):
    remedy = refusal(plan, cuda, gpu, jetson=jetson).remedy
    assert "gpubuild theano --no-cudnn" in remedy
    assert f"install NVIDIA's CUDA {cuda} toolkit" not in remedy
    assert plan(cuda, gpu, jetson=jetson, options={"cudnn": False}).toolkit.installed


def test_no_cudnn_is_not_offered_where_it_would_not_help():
    finding = refusal(facts.plan, Request("theano"), facts.machine("10.2", 75))
    assert "--no-cudnn" not in finding.remedy
