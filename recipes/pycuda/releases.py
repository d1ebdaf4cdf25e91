"""Lists PyCUDA's releases, with their dependencies and patches.

Each patch file starts with a comment that explains why the patch is needed.
"""

from gpubuild.recipe import KnownDefect, Patch, Release, Requires, When

# 2024.1.1 was withdrawn. 2025.1.3 is 2025.1.2 under another number.
RELEASES = (
    # 2026.1 declares Python 3.8, but its compyte uses features of 3.10.
    Release("2026.1", "759516160628ba06f32ce7e563e3f5b9214691dc9528a03ea99ea1073f4e14ba", ">=3.10"),
    Release("2025.1.2", "0dd82911d72d8e03c63128ae44e99cfb7b4689094aba6cc5193d8e944717aafa", ">=3.8"),
    Release("2025.1.3", "ff16d807b4601bb8a5c3adadb6a4726774e5dd8ffdf61c9b23a41858748fd77a", ">=3.8"),
    Release("2025.1.1", "bab0678d43f469c865f5fe6024f481c781ec51fefe6686acd66c672bfabea34f", ">=3.8"),
    Release("2025.1", "52738e9a941c295c0a5df6aa0d49ac89f66d835dacce9c9c8b84e7530fe4622f", ">=3.8"),
    Release("2024.1.2", "d110b727cbea859da4b63e91b6fa1e9fc32c5bade02d89ff449975996e9ccfab", ">=3.8"),
    Release("2024.1", "d50d23ff6371482cff7d4b953ef40ab81c9df038ecb614484f9fd5347327327e", ">=3.8"),
    Release("2023.1", "175ff675f0cf10e38e9adc03ed5df3ed8d8abf7da5134c8dccec752e8a0a3e91", ">=3.8"),
    Release("2022.2.2", "cd92e7246bb45ac3452955a110714112674cdf3b4a9e2f4ff25a4159c684e6bb", ">=3.8"),
    Release("2022.2.1", "894348c98853c2292b8d8b2fa81a6f0ad1c0777fd1c859f2713836bfc18e4178", ">=3.8"),
    Release("2022.2", "da38f5325afea52f7e076954181983d0830057dd0f681de1ba68970929e75bb8", ">=3.8"),
    Release("2022.1", "acd9030d93e76e60b122e33ad16bcf01bb1344f4c304dedff1cd2bffb0f313a3", ">=3.7"),
    Release("2021.1", "ab87312d0fc349d9c17294a087bb9615cffcf966ad7b115f5b051008a48dd6ed", ">=3.7"),
    Release("2020.1", "effa3b99b55af67f3afba9b0d1b64b4a0add4dd6a33bdd6786df1aa4cc8761a5", ">=3.7"),
    Release("2019.1.2", "ada56ce98a41f9f95fe18809f38afbae473a5c62d346cfa126a2d5477f24cc8a", ">=3.7"),
)

# Each dependency applies to the releases that import it, whether or not they declare it.
REQUIRES = (
    Requires("numpy"),
    # The lower bound excludes pytools' only wheel for Python 3.7, which is from 2014 and fails to import.
    Requires("pytools>=2016.1"),
    Requires("mako"),
    Requires("decorator>=3.2.0", When(version="<=2020.1")),
    Requires("six", When(version="<=2020.1")),
    Requires("appdirs>=1.4.0", When(version="<=2024.1")),
    Requires("platformdirs>=2.2.0", When(version=">2024.1")),
    Requires("typing_extensions", When(version=">=2026.1")),
)

PATCHES = (
    Patch("helpers-without-surface-functions.patch"),
    Patch("find-toolkit.patch"),
    Patch("../common/toolkit_record.py", adds="pycuda/_toolkit_record.py"),
    Patch("find_toolkit.py", adds="pycuda/_toolkit.py"),
    Patch("dll-folders.patch", when=When(system="windows", version=">=2020.1")),
    Patch("kernels.patch"),
    Patch("kernels.py", adds="pycuda/_kernels.py"),
    Patch("kernels_nvcc.py", adds="pycuda/_kernels_nvcc.py"),
    Patch("kernels_nvrtc.py", adds="pycuda/_kernels_nvrtc.py"),
    Patch("kernel_cache.py", adds="pycuda/_kernel_cache.py"),
    Patch("kernel_headers.py", adds="pycuda/_kernel_headers.py"),
    Patch("nvrtc_program.py", adds="pycuda/_nvrtc_program.py"),
    Patch("nvrtc_source.py", adds="pycuda/_nvrtc_source.py"),
    Patch("nvrtc_macros.py", adds="pycuda/_nvrtc_macros.py"),
    Patch("nvrtc_layout.py", adds="pycuda/_nvrtc_layout.py"),
    Patch("nvrtc_library.py", adds="pycuda/_nvrtc_library.py"),
    Patch("nvrtc_options.py", adds="pycuda/_nvrtc_options.py"),
    Patch("nvrtc-prelude.hpp", adds="pycuda/cuda/nvrtc-prelude.hpp"),
    Patch("nvrtc-assert.hpp", adds="pycuda/cuda/nvrtc-assert.hpp"),
    Patch("nvrtc-float.hpp", adds="pycuda/cuda/nvrtc-float.hpp"),
    Patch("nvrtc-inttypes.hpp", adds="pycuda/cuda/nvrtc-inttypes.hpp"),
    Patch("nvrtc-limits.hpp", adds="pycuda/cuda/nvrtc-limits.hpp"),
    Patch("nvrtc-math.hpp", adds="pycuda/cuda/nvrtc-math.hpp"),
    Patch("nvrtc-overloads.hpp", adds="pycuda/cuda/nvrtc-overloads.hpp"),
    Patch("nvrtc-stdint.hpp", adds="pycuda/cuda/nvrtc-stdint.hpp"),
    Patch("register-host-memory.patch"),
    Patch("register-host-memory-test.patch", when=When(version=">=2024.1.2")),
    Patch("numpy-integers.patch"),
    Patch("index_converter.hpp", adds="src/wrapper/index_converter.hpp"),
    Patch("dot-keeps-nothing.patch", when=When(version=">=2021.1")),
    Patch("dot-keeps-nothing-2020.patch", when=When(version="<=2020.1")),
    Patch("device-runtime-quotes.patch", when=When(version="<=2020.1")),
    Patch("optional-device-runtime.patch"),
    Patch("clang-20-enums.patch"),
    Patch("take-without-textures.patch"),
    Patch("take.py", adds="pycuda/_take.py"),
    Patch("curandom-without-curand.patch"),
    Patch("cuda-13-context.patch", when=When(version="<=2025.1.1")),
    Patch("cuda-12-targets.patch", when=When(version="<=2022.2")),
    Patch("cuda-12-helpers.patch", when=When(version="<=2024.1")),
    Patch("python-311-objects.patch", when=When(version="<=2022.1")),
    Patch("python-312-imp.patch", when=When(version="<=2022.2.2")),
    Patch("python-313-calls.patch", when=When(version="<=2024.1.2")),
    Patch("buffer_address.hpp", adds="src/wrapper/buffer_address.hpp", when=When(version="<=2024.1.2")),
    Patch("numpy-23-flags.patch", when=When(version="<=2025.1")),
    Patch("numpy-2-api.patch", when=When(version="<=2024.1")),
    Patch("numpy-bool.patch", when=When(version="<=2021.1")),
    Patch("numpy-bool-opencl.patch", when=When(version=">=2020.1,<=2021.1")),
    Patch("numpy-bool8.patch", when=When(version=">=2022.1,<=2022.2.2")),
    Patch("numpy-int.patch", when=When(version="<=2022.2")),
    Patch("numpy-common-type.patch", when=When(version=">=2022.1,<=2024.1")),
    Patch("no-pkg-resources.patch", when=When(version="<=2022.1")),
    Patch("pytools-any.patch", when=When(version="<=2020.1")),
)

KNOWN_DEFECTS = (
    KnownDefect(
        "NVRTC can compile your kernels wrongly, for example an array of aligned structs",
        "nvrtc_layout.py",
        When(kernels=("auto", "nvrtc")),
    ),
    KnownDefect(
        "register_host_memory always raises an error",
        "register-host-memory.patch",
        When(version=">=2024.1.2"),
    ),
    KnownDefect(
        "register_host_memory leaks its array", "register-host-memory.patch", When(version="<2024.1.2")
    ),
    KnownDefect("functions such as mem_alloc reject NumPy integers", "numpy-integers.patch"),
)
