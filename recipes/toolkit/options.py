"""The toolkit's options."""

from dataclasses import dataclass

from gpubuild.recipe import Options, option

MATH_LIBRARIES = ("cublas", "cufft", "curand", "cusolver", "cusparse")


@dataclass(frozen=True)
class ToolkitOptions(Options):
    libraries: bool = option(
        True, sticky=True, shapes_wheel=False, help="Include cuBLAS, cuFFT, cuRAND, cuSOLVER and cuSPARSE."
    )

    # Whether each library comes from one of NVIDIA's wheels that is already installed, as with PyTorch.
    reuses_nvrtc: bool = option(False, shapes_wheel=False)
    reuses_cublas: bool = option(False, shapes_wheel=False)
    reuses_cufft: bool = option(False, shapes_wheel=False)
    reuses_curand: bool = option(False, shapes_wheel=False)
    reuses_cusolver: bool = option(False, shapes_wheel=False)
    reuses_cusparse: bool = option(False, shapes_wheel=False)

    def describe(self) -> str:
        contents = "the CUDA toolkit" if self.libraries else "the CUDA toolkit, without the math libraries"
        return f"(a Python package that gpubuild makes to hold {contents})"
