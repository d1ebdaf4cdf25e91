import pytest

from gpubuild.recipes.pycuda.doctor.graphics import find_obstacle


def context(route, vendor, renderer="some GPU", errors=("failed",)):
    return {"route": route, "vendor": vendor, "description": renderer, "errors": list(errors)}


HEADLESS = context("EGL", "NVIDIA Corporation", errors=[None])


@pytest.mark.parametrize(
    ("contexts", "variables", "summary", "remedy"),
    [
        ([context("GLX", "Microsoft")], {"DISPLAY": ":0", "WSL_DISTRO_NAME": "Ubuntu"}, "WSL", "host memory"),
        (
            [HEADLESS, context("GLX", "Intel")],
            {"DISPLAY": ":0"},
            "hybrid graphics",
            "__NV_PRIME_RENDER_OFFLOAD=1",
        ),
        ([HEADLESS], {"DISPLAY": "localhost:10.0"}, "forwarded", "EGL"),
        ([context("GLX", "Mesa", "llvmpipe")], {"DISPLAY": ":1"}, "in software", "EGL"),
        ([context("EGL", "Mesa", "llvmpipe")], {}, "no display", "libegl1"),
        ([], {"DISPLAY": ":9"}, "gives no OpenGL", "DISPLAY"),
        ([context("GLX", "NVIDIA Corporation")], {"DISPLAY": ":0"}, "no CUDA device", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_reasons_are_told_apart(contexts, variables, summary, remedy):
    said, advised = find_obstacle(contexts, variables.get("DISPLAY", ""), "WSL_DISTRO_NAME" in variables)
    assert summary in said and remedy in advised and "a rebuild will not help" in advised


def test_one_gpu_that_shares_the_context_is_enough():
    assert find_obstacle([HEADLESS], "", False) is None
    assert find_obstacle([context("GLX", "NVIDIA Corporation", errors=["failed", None])], ":0", False) is None
