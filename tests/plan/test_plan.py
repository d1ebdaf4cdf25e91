import pytest

from gpubuild.core.cuda import CudaVersion, accepts_compiler
from gpubuild.core.errors import GpubuildError
from gpubuild.core.request import Request
from gpubuild.plan.plan import fit_jobs
from gpubuild.plan.toolkit import toolkit_notes
from gpubuild.plan.view import expected_toolkit, headline, summary
from gpubuild.platforms.base import GIB, Resources
from gpubuild.registry import Registry
from support import facts
from support.facts import machine, toolkit


def plan(survey, **request):
    return facts.plan(Request("pycuda", **request), survey)


def refusal(survey, **request):
    with pytest.raises(GpubuildError) as raised:
        plan(survey, **request)
    return raised.value.finding


@pytest.mark.parametrize(
    ("survey", "version", "is_installed"),
    [
        (machine("13.0", 90, ["13.0"]), "13.0", True),
        (machine("12.4", 86, ["13.0", "12.2"]), "12.2", True),
        (machine("12.4", 86, ["12.9", "12.4"]), "12.4", True),
        (machine("12.4", 86, ["12.9"]), "12.9", True),
        (machine("12.4", 86, ["13.0"]), "12.4", False),
        (machine("13.0", 61, ["13.0"]), "12.9", False),
        (machine("13.0", 120, ["12.4"]), "13.0", False),
        (machine("13.0", 90, [toolkit("13.0", ("lacks curand.h",))]), "13.0", False),
        (machine("13.0", 90, ["12.4"], gcc=[15]), "13.0", False),
        (machine("11.8", 75, ["11.8"], gcc=[11]), "11.8", True),
        (machine("11.4", 75, ["12.0"]), "11.8", False),
        (machine("11.0", 70), "11.8", False),
        (machine("12.4", 70, ["8.0"], gcc=[5]), "12.4", False),
        (machine("12.4", 61, ["7.5"], gcc=[4]), "12.4", False),
        (machine("12.4", 70, ["9.0"], gcc=[5]), "9.0", True),
        (machine("13.4", 107, ["13.3"]), "13.4", False),
        (machine("13.5", 104, ["12.4"]), "13.5", False),
        (machine(), "12.9", False),
        (machine(toolkits=[toolkit("13.0", ("lacks curand.h",))]), "13.0", False),
    ],
)
def test_the_toolkit_follows_the_driver_the_gpu_and_the_compiler(survey, version, is_installed):
    made = plan(survey)
    assert (str(expected_toolkit(made).version), made.toolkit.installed is not None) == (
        version,
        is_installed,
    )
    assert len(made.toolkit.passed_over) == len(survey.toolkits) - is_installed


def test_kernels_get_an_older_host_compiler_where_the_default_is_too_new():
    made = plan(machine("12.4", 86, ["12.4"], gcc=[15, 13]))
    assert (made.compiler.major, made.recipe_context(made.toolkit.installed).host_compiler.major) == (15, 13)


@pytest.mark.parametrize(
    ("survey", "options", "obtains"),
    [
        (machine("12.4", 86, ["12.4"]), {}, False),
        (machine("12.4", 86, ["12.4"], gcc=[]), {}, True),
        (machine("12.4", 86, ["12.4"], gcc=[]), {"kernels": "nvrtc"}, True),
        (machine("12.4", 86, gcc=[15]), {}, True),
        (machine("12.4", 86, gcc=[15]), {"kernels": "nvrtc"}, False),
        (machine("10.2", 75, ["10.2"], gcc=[9]), {}, True),
        (machine("12.9", 86, ["12.9"], gcc=[14], glibc="2.40"), {}, False),
        (machine("12.9", 86, ["12.9"], gcc=[14], glibc="2.41"), {}, True),
        (machine("13.0", 86, ["13.0"], gcc=[14], glibc="2.41"), {}, False),
        (machine("13.1", 86, ["13.1"], gcc=[14], glibc="2.42"), {}, True),
        (machine("13.2", 86, ["13.2"], gcc=[14], glibc="2.42"), {}, False),
    ],
)
def test_a_compiler_is_obtained_where_none_suits_the_toolkit_and_glibc(survey, options, obtains):
    assert summary(plan(survey, options=options)).obtains_compiler == obtains


@pytest.mark.parametrize(
    ("survey", "code"),
    [
        (machine("12.4", 86, gcc=[15]), "host-compiler-too-new"),
        (machine("12.9", 86, gcc=[14], glibc="2.41"), "glibc-too-new"),
        (machine("12.9", 86, gcc=[]), "host-compiler-missing"),
    ],
)
def test_a_compiler_that_was_named_is_never_replaced(survey, code):
    assert refusal(survey, compiler="/usr/bin/g++").code == code


def test_only_what_a_toolkit_lacks_is_ordered_first():
    lacking = toolkit("12.4", ("lacks curand.h",), missing=("curand",), can_be_completed=True)
    orders = plan(machine("12.6", 86, [lacking])).toolkit.orders
    assert [(str(each.version), each.base) for each in orders[:2]] == [("12.4", lacking), ("12.6", None)]


def test_a_toolkit_that_a_download_completes_is_not_shown_as_rejected():
    lacking = toolkit("12.4", ("lacks curand.h",), missing=("curand",), can_be_completed=True)
    rows = headline(plan(machine("12.6", 86, [lacking, "13.0"])))
    (rejected,) = [text for _, text in rows if text.startswith("not chosen")]
    assert rejected.startswith("not chosen: CUDA 13.0")


@pytest.mark.parametrize(
    ("survey", "cuda", "code", "fix"),
    [
        (machine("11.2", 75), (11, 2), "toolkit-unobtainable", "--cuda-root"),
        (machine("10.1", 75, ["10.2"], gcc=[8]), None, "toolkit-unobtainable", "CUDA 10.1 toolkit"),
        (machine("12.4", 86), (13, 0), "driver-older-than-headers", "gpubuild pycuda --gl --cuda 12.4"),
        (machine("13.0", 61), (13, 0), "gpu-arch-unsupported", "--cuda 12.9"),
        (machine("13.0", 120), (12, 4), "gpu-arch-unsupported", "--cuda 13.0"),
        (machine("12.2", 87, jetson=True), None, "cuda-headers-missing", "nvidia-cuda-dev"),
    ],
)
def test_a_machine_that_nothing_suits_is_told_what_would(survey, cuda, code, fix):
    finding = refusal(survey, cuda=cuda and str(CudaVersion(*cuda)))
    assert finding.code == code and fix in finding.remedy


@pytest.mark.parametrize("version", [(12, 2), (12, 3)])
def test_clang_16_is_too_new_for(version):
    assert [accepts_compiler(CudaVersion(*version), "clang", major) for major in (15, 16)] == [True, False]


def test_with_no_driver_the_oldest_driver_and_gpu_are_named():
    (note,) = toolkit_notes(CudaVersion(12, 9), machine())
    assert "driver 525 or newer, and a GPU of architecture sm_50" in note.summary


@pytest.mark.parametrize(("python", "version"), [("3.14", "2026.1"), ("3.10", "2026.1"), ("3.9", "2025.1.2")])
def test_the_release_follows_the_python(python, version):
    assert plan(machine(python=python)).source.version == version


def test_a_release_that_cannot_work_is_refused_with_one_that_does():
    assert refusal(machine(python="3.9"), version="2026.1").remedy.splitlines() == [
        "use --version 2025.1.2",
        "or gpubuild pycuda --version 2026.1 --create pycuda-env",
    ]


@pytest.mark.parametrize(("cores", "gigabytes", "jobs"), [(16, 64, 16), (16, 2, 2), (16, 0.5, 1), (2, 64, 2)])
def test_jobs_fit_cores_and_free_memory(cores, gigabytes, jobs):
    assert fit_jobs(Resources(cores, int(gigabytes * GIB)), Registry().get("pycuda").job_memory) == jobs
