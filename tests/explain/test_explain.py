import gzip
import io
import json
import re
import textwrap
import tracemalloc

import pytest

from gpubuild.core.errors import UsageError
from gpubuild.core.findings import main_cause_first
from gpubuild.core.request import Request
from gpubuild.explain import logtext
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.explain.matching import cause_in, causes_of, read
from gpubuild.explain.patterns import Pattern
from gpubuild.registry import Registry
from support.commands import gpubuild
from support.logs import SAMPLES

CATALOGUE = load_catalogue({recipe.name: recipe.folder for recipe in Registry().all()})
NO_HEADER = "src/cpp/cuda.hpp:14:10: fatal error: cuda.h: No such file or directory"


def causes(raw):
    found = causes_of(CATALOGUE, read(CATALOGUE, logtext.blocks_of(io.BytesIO(raw))))
    return main_cause_first(cause.kind.finding(cause.evidence, None) for cause in found)


def each_line(prefix, suffix=""):
    return lambda log: "".join(f"{prefix}{line}{suffix}\n" for line in log.splitlines()).encode()


def at_column(width, trim=str):
    return lambda log: "\n".join(
        trim(line[at : at + width]) for line in log.splitlines() for at in range(0, len(line) or 1, width)
    ).encode()


def at_words(width, encoding="utf-8", **how):
    return lambda log: "\r\n".join(
        piece for line in log.splitlines() for piece in textwrap.wrap(line, width, **how) or [""]
    ).encode(encoding)


def curly(log):
    return re.sub(r"'(.*?)'", "\u2018\\1\u2019", re.sub('"(.*?)"', "\u201c\\1\u201d", log))


WAYS_OF_SAVING = {
    **{f"cut at column {width}": at_column(width) for width in (72, 80, 120)},
    **{f"wrapped at {width}": at_words(width) for width in (72, 80, 120)},
    "cut and trimmed": at_column(80, str.rstrip),
    "wrapped by PowerShell": at_words(119, "utf-16", drop_whitespace=False, break_on_hyphens=False),
    "gzipped": lambda log: gzip.compress(log.encode()),
    "gzipped UTF-16": lambda log: gzip.compress(log.encode("utf-16")),
    "plain": str.encode,
    "PowerShell": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda log: log.encode("utf-16-be"),
    "UTF-16 with curly quotes": lambda log: curly(log).encode("utf-16"),
    "UTF-16 cut within a character": lambda log: f"\n{log}".encode("utf-16")[3:],
    "Notepad": lambda log: log.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": lambda log: log.encode("cp1252", "replace"),
    "colour": lambda log: re.sub(r"(\S+)", "\x1b[01;31m\x1b[K\\1\x1b[m", log).encode(),
    "Docker": each_line("#12 42.71   "),
    "CI": each_line("2026-01-02T03:04:05.6789012Z "),
    "quoted": each_line("> > "),
    "repr": lambda log: repr(log.encode()).encode(),
    "JSON": lambda log: json.dumps({"output": log}).encode(),
    "curly quotes": lambda log: curly(log).encode(),
    "stray bytes": lambda log: b"\x80\xff\x00 " + log.encode().replace(b"\n", b"\xfe\n"),
    "among wrappers": lambda log: (
        f"error: subprocess-exited-with-error\n{log}\nFailed building wheel".encode()
    ),
}


def is_right(finding, sample):
    kinds = {sample["kind"], *sample.get("also", ())}
    if "none" in kinds:
        kinds |= {"not-an-installation-fault", "other-software", "only-a-wrapper"}
    return finding.code in kinds


def test_no_sample_gets_a_confident_wrong_cause_and_nearly_all_get_the_right_one():
    answers = [(causes(sample["log"].encode())[0], sample) for sample in SAMPLES]
    wrong = [finding for finding, sample in answers if not is_right(finding, sample)]
    assert len(wrong) <= 1
    assert all("guess" in finding.summary and finding.severity == "warning" for finding in wrong)


@pytest.mark.parametrize("save", WAYS_OF_SAVING.values(), ids=WAYS_OF_SAVING)
def test_every_sample_gets_the_same_cause_however_it_was_saved(save):
    for sample in SAMPLES:
        assert causes(save(sample["log"]))[0].code == causes(sample["log"].encode())[0].code, sample


def traceback(package, exception):
    frame = f'  File "/env/lib/python3.9/site-packages/{package}/core.py", line 3, in <module>\n    start()\n'
    return f"Traceback (most recent call last):\n{frame}{exception}\n"


def test_the_last_traceback_outranks_a_warning():
    warning = "WARNING (theano.gpuarray): Can not use cuDNN on context None\n"
    last = traceback("theano", "AttributeError: module 'numpy' has no attribute 'bool'")
    assert causes((warning + last).encode())[0].code == "numpy-mismatch"


def test_the_package_in_the_failing_frame_is_blamed():
    log = "Using Theano backend.\n" + traceback("keras", "ImportError: cannot import name 'Iterable'")
    (finding,) = causes(log.encode())
    assert finding.code == "other-software"
    assert "keras" in finding.summary


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (
            "cuda.hpp:14:10: schwerwiegender Fehler: cuda.h: Datei oder Verzeichnis nicht gefunden",
            "cuda-headers-missing",
        ),
        (
            "cuda.hpp(14): fatal error C1083: Cannot open include file: 'cuda.h': No such file",
            "cuda-headers-missing",
        ),
        ("/usr/bin/ld: cannot find -lcuda: No such file or directory", "cuda-link-lib-missing"),
        (
            "libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by pycuda/_driver.so)",
            "libstdcxx-too-old",
        ),
        ("_driver.so: undefined symbol: cuEventElapsedTime_v2", "driver-older-than-headers"),
        ("_driver.so: undefined symbol: curandGetDirectionVectors64", "cuda-runtime-lib-missing"),
        (
            "kernel.cu(1): error: x\n#error -- unsupported GNU version! gcc versions later than 12",
            "host-compiler-too-new",
        ),
        (
            "pycuda-helpers.hpp:2:10: fatal error: surface_functions.h: No such file",
            "pycuda-too-old-for-cuda",
        ),
        (
            "DLL load failed while importing _driver: Die angegebene Prozedur wurde nicht gefunden.",
            "driver-older-than-headers",
        ),
        (
            "site-packages/torch/__init__.py\nImportError: libnccl.so.2: cannot open shared object",
            "other-software",
        ),
        (
            "site-packages/torch/__init__.py\nImportError: libcudnn.so.8: cannot open shared object",
            "other-software",
        ),
        ("pygpu/collectives.pyx\nError compiling Cython file:", "python-deps-incompatible"),
        (
            "site-packages/pandas/x.py\nmodule 'numpy' has no attribute 'bool'\nNo module named 'x'",
            "other-software",
        ),
        (
            "/usr/include/bits/mathcalls.h(79): error: exception specification is incompatible",
            "glibc-too-new",
        ),
        ("pycuda\ncc1plus: error: unrecognized command line option '-std=c++11'", "host-compiler-too-old"),
        ("pycuda\nNo module named 'numpy._core'; 'numpy' is not a package", "source-dir-shadows-install"),
        ("fatal   : Unable to load library 'libnvidia-ptxjitcompiler.so.367.44'", "driver-library-missing"),
        ("site-packages/scikits/cuda/cula.py\nlibcula.so not found", "scikit-cuda-too-old-for-cuda"),
        ("NotImplementedError: CUBLAS 5.0 required", "scikit-cuda-too-old-for-cuda"),
        ("skcuda.cufft.cufftAllocFailed", "not-an-installation-fault"),
        ("pygpu could not be imported or is too old (version 0.6)\nNoneType", "gpuarray-version-skew"),
        ("GpuArrayException: b'GPU is too old for CUDA version'", "gpu-arch-unsupported"),
        ("GpuArrayException (invalid device ordinal)", "not-an-installation-fault"),
        ("CUDA driver version is insufficient", "driver-older-than-headers"),
        ("ImportError: libnvrm_gpu.so: cannot open shared object file", "driver-library-missing"),
        ("ValueError: numpy.ndarray size changed, may indicate binary incompatibility", "numpy-mismatch"),
        ("SyntaxError: future feature annotations is not defined", "python-deps-incompatible"),
        ("AssertionError: AbstractConv2d Theano optimization failed", "cudnn-unusable"),
        ("could not insert 'nvidia_352'\nno CUDA-capable device is detected", "driver-init-failed"),
        ("CompileError: nvcc failed\nPyCUDA ERROR: The context stack was not empty", "only-a-wrapper"),
        ("cuda.h:53:10: fatal error: 'stdlib.h' file not found", "host-compiler-missing"),
        ("module 'theano.gpuarray.optdb' has no attribute 'add_tags'", "gpuarray-version-skew"),
        ("nvcc fatal : Value 'sm_75' is not defined", "gpu-arch-unsupported"),
        ("cuda_ndarray.cu: libcublas.so.6.5 cannot open shared object file", "cuda-runtime-lib-missing"),
        ("Building wheel for pycuda (pyproject.toml) did not run successfully.", "only-a-wrapper"),
        ("pycuda._driver.LogicError: cuInit failed: initialization error", "not-an-installation-fault"),
        ("in pygpu.gpuarray.pygpu_init\nValueError: invalid literal for int()", "theano-bad-config"),
        ("Unknown compiler version - please run the configure tests\nerror C2734", "host-compiler-too-new"),
        ("pygpu could not be imported or is too old (version 0.6 or higher)", "gpuarray-version-skew"),
        ('mod.cu(317): error: identifier "cudnnSetFilter_v3" is undefined', "cudnn-unusable"),
        ("ImportError: No module named cuda.basic_ops", "theano-old-backend"),
        ('theano/configparser.py", line 374, in filter\nValueError: could not', "theano-bad-config"),
        ("nvcc : fatal error : redefinition of argument 'gpu-architecture'", "theano-bad-config"),
        ("ValueError: GpuElemwise. Input dimension mis-match.", "not-an-installation-fault"),
        ('pycuda/gpuarray.py", line 9, in set\nValueError: ary and self', "not-an-installation-fault"),
        ("gcc: error: /EHsc: No such file or directory", "host-compiler-missing"),
        (
            "skipping incompatible gpuarray.lib when searching for -lgpuarray",
            "windows-dll-wrong-architecture",
        ),
        ("pip install pycuda\nerror: externally-managed-environment", "not-writable"),
        ("pycuda/_driver.so: invalid ELF header", "wheel-for-another-platform"),
        ("pycuda\n/usr/bin/ld: cannot find -lpython3.8", "bad-linker-flags"),
        ("skcuda/cusolver.py\nOSError: cusolver library not found", "cuda-runtime-lib-missing"),
        ("skcuda/cudadrv.py\nOSError: CUDA driver library not found", "driver-library-missing"),
        ("skcuda/cublas.py\nRuntimeError: error executing ['objdump', '-p']", "python-deps-incompatible"),
        (
            "skcuda/cusparse.py\nlibcusparse.so: undefined symbol: cusparseSdense2csr",
            "scikit-cuda-too-old-for-cuda",
        ),
        ("skcuda/rlinalg.py\nNotImplementedError: CULA not installed", "scikit-cuda-too-old-for-cuda"),
        ("Command python setup.py egg_info failed with error code 1", "only-a-wrapper"),
        ("pycuda/compiler.py\n  self.module = module_from_buffer(cubin)", "kernel-image-rejected"),
        ("pycuda/autoinit.py, line 5\n    cuda.init()", "driver-init-failed"),
        ("pycuda\nkernel.cu:2:20: fatal error: Python.h: No such file", "not-an-installation-fault"),
        ("cuda.hpp: error: 'unique_ptr' in namespace 'std' does not name a type", "host-compiler-too-old"),
        ("skcuda/__init__.py\ncannot import name 'install_headers'", "python-deps-incompatible"),
        ("AttributeError: 'NoneType' object has no attribute 'cublasCreate_v2'", "cuda-runtime-lib-missing"),
        ("'pygpu.gpuarray.GpuContext' object has no attribute 'lmemsize'", "gpuarray-version-skew"),
        ("GpuArrayException (Error loading library: 0)", "nvrtc-not-loadable"),
        ("C:\\Python36-32\\a.py\nGpuArrayException: Error loading library", "windows-dll-wrong-architecture"),
        ('Invalid value ("cpu") for configuration variable "gpu"', "theano-old-backend"),
        ("pygpu__init__.py\nImportError: DLL load failed", "libgpuarray-not-found"),
        (
            "Can not use cuDNN: Disabled by dnn.enabled\ncublasCreate: (cublas) Library not initialized",
            "driver-init-failed",
        ),
        ("Can not use cuDNN\ng++.exe: error: b/temp/try_flags_x.c: No such file", "theano-bad-config"),
        ("The nvidia driver does not give good results for reduction", "theano-old-backend"),
        ("pycuda._driver.RuntimeError: cuModuleLoad failed: file not found", "not-an-installation-fault"),
        ("pycuda: cannot import name intern", "python-deps-incompatible"),
        ("nvcc compilation of /tmp/a/kernel.cu failed.", "only-a-wrapper"),
        ("No matching distribution found for pygpu", "not-installed-in-this-env"),
        ("RuntimeError: ('Error creating cudnn handle.", "cudnn-unusable"),
        ("theano: Can not use cuDNN\nTrying to preallocate 3832 MB of GPU memory", "theano-bad-config"),
        ("configure.py: error: no such option: --no-use-shipped-boost", "bad-siteconf"),
        ("pycuda\ng++: fatal error: Killed signal terminated program cc1plus", "out-of-memory"),
        ("The original import error said: Mako", "python-deps-incompatible"),
        (
            "theano.sandbox.gpuarray: could not be imported\nNo module named pygpu",
            "not-installed-in-this-env",
        ),
        ("theano: Bad device number 2. Only 1 devices available.", "theano-bad-config"),
        ("/usr/include/string.h:652:42: error: 'memcpy' was not declared", "glibc-too-new"),
        ("Please, install pycuda", "only-a-wrapper"),
        (
            "pycuda\nCould not install packages due to an OSError: [Errno 13] Permission denied",
            "not-writable",
        ),
        ("TensorRT (or pycuda) is not installed.", "only-a-wrapper"),
        ("Failed to register in a local GPU comm world.\nReason: Error loading library", "nccl-missing"),
        ("site-packages/lasagne/layers/dnn.py\nImportError: dnn not available", "cudnn-unusable"),
        ("/usr/bin/ld: cannot find -lcuda_ndarray", "theano-old-backend"),
        ("skcuda.cublas.cublasNotInitialized", "driver-init-failed"),
        ('ValueError: Invalid value ("float") for configuration variable "floatX".', "theano-bad-config"),
        (
            "theano/configparser.py\nconfigparser.MissingSectionHeaderError: File contains",
            "theano-bad-config",
        ),
        (
            "pycuda._driver.LogicError: cuLaunchKernel failed: invalid resource handle",
            "not-an-installation-fault",
        ),
        (
            "ERROR (theano.gpuarray): pygpu was configured but could not be imported or is too old",
            "not-installed-in-this-env",
        ),
        (
            "site-packages/torch/utils/cpp_extension.py\nOSError: CUDA_HOME environment variable is not set.",
            "cuda-home-missing",
        ),
        (
            "RuntimeError: The detected CUDA version (11.8) mismatches the version that was used to compile",
            "torch-cuda-mismatch",
        ),
    ],
)
def test_other_wordings(log, code):
    assert causes(log.encode())[0].code == code


@pytest.mark.parametrize("module", ["pycuda.autoprimaryctx", "skcuda.rlinalg"])
def test_a_missing_submodule_is_not_reported_as_a_missing_package(module):
    (finding,) = causes(f"ModuleNotFoundError: No module named '{module}'".encode())
    assert "is installed, but lacks the imported module" in finding.summary
    # Python 2 names the submodule even if the whole package is missing.
    assert "is not installed" in causes(f"ImportError: No module named {module}".encode())[0].summary


def test_every_pattern_compiles_and_has_a_literal_that_each_match_must_hold():
    assert Pattern(r"a(bc)?defg?h+\.ij[kl]").literals == ["def", ".ij", "a", "h"]
    for pattern in CATALOGUE.patterns:
        outside_brackets = re.sub(r"\\.|\[.*?\]", "", pattern.text)
        while "(" in outside_brackets:
            outside_brackets = re.sub(r"\([^()]*\)", "", outside_brackets)
        assert pattern.regex and pattern.literals and "|" not in outside_brackets, pattern
        assert not re.search(r"(?<!\\)[A-Z]", pattern.text), pattern


def test_the_line_is_quoted_without_its_prefix_and_as_text():
    log = f"#9 3.14 {NO_HEADER} [bold]x[/bold] \x1b]0;title\x07\x1b[2J\x08\x9b".encode()
    output = gpubuild("explain", input=log).stdout
    assert f"\n  {NO_HEADER} [bold]x[/bold] ??\n  fix: gpubuild pycuda --gl\n" in output


@pytest.mark.parametrize("place", [0, 1, 30, 60])
def test_a_line_is_found_across_the_cut_between_two_blocks(place):
    for filler in (b"x", b"x\n"):
        before = (filler * logtext._BLOCK)[: logtext._BLOCK - place]
        assert causes(before + NO_HEADER.encode())[0].code == "cuda-headers-missing"


@pytest.mark.parametrize("save", [str.encode, at_column(60), at_words(60)])
def test_a_line_is_found_among_lines_that_repeat(save):
    steps = "".join(f"step {number}: loss {number * 7919:x}\n" for number in range(30_000))
    assert len("".join(logtext.blocks_of(io.BytesIO(steps.encode() * 4)))) < len(steps)
    assert causes(save(f"{steps}{' ' * 25}{NO_HEADER}\n{steps}"))[0].code == "cuda-headers-missing"


def test_a_macro_of_pycudas_build_is_no_mention_of_pygpu():
    found = causes_of(
        CATALOGUE, read(CATALOGUE, [f"{NO_HEADER}\ng++ -DPYGPU_PACKAGE=pycuda -DPYGPU_PYCUDA=1"])
    )
    assert found[0].package == "pycuda"


@pytest.mark.slow
@pytest.mark.parametrize("filler", [b"undefined symbol: error ", b"g++ -c src/a.cpp\n"])
@pytest.mark.extended
def test_a_50_mb_log_is_read_in_bounded_memory_even_as_one_line(filler):
    raw = filler * (50_000_000 // len(filler)) + NO_HEADER.encode()
    tracemalloc.start()
    found = causes(raw)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[0].code == "cuda-headers-missing" and len(found[0].evidence) < 400 and peak < 20_000_000


def test_a_file_over_the_limit_is_refused_unread_and_a_gzipped_one_as_it_grows(monkeypatch):
    monkeypatch.setattr(logtext, "MOST_BYTES", 1 << 20)
    with pytest.raises(UsageError, match="larger than 1 MB"):
        next(logtext.blocks_of(io.BytesIO(bytes(2 << 20))))
    with pytest.raises(UsageError, match="larger than 1 MB"):
        causes(gzip.compress(bytes(2 << 20)))


def test_a_gzipped_log_comes_through_a_pipe_and_one_cut_short_is_named():
    packed = gzip.compress(NO_HEADER.encode())
    assert gpubuild("explain", "--json", input=packed).codes == ["cuda-headers-missing"]
    assert "incomplete" in gpubuild("explain", "--json", input=packed[:-12], expect=2).cause["summary"]


def test_what_is_no_log_gets_a_clear_message(tmp_path):
    (tmp_path / "empty").write_bytes(b"\xff\xfe\r\0\n\0")
    for name, words in (("empty", "is empty"), (".", "is a folder"), ("absent", "cannot be read")):
        assert words in gpubuild("explain", tmp_path / name, "--json", expect=2).cause["summary"]
    assert gpubuild("explain", "-", "--json", input=b"all is well", expect=1).codes == ["unrecognised"]


def test_a_quoted_message_is_explained_and_not_taken_for_a_file():
    assert gpubuild("explain", NO_HEADER, "--json").codes == ["cuda-headers-missing"]


def test_doctor_looks_at_the_environment_that_the_log_came_from(venv):
    (venv.site / "pycuda").mkdir()
    for name in ("__init__.py", "driver.py"):
        (venv.site / "pycuda" / name).write_text("raise ImportError('broken')")
    log, active = f"{venv.site}/pycuda/driver.py\n{NO_HEADER}", {"VIRTUAL_ENV": venv.root}
    assert "doctor also finds" in gpubuild("explain", log, env=active).stdout
    assert "doctor also finds" not in gpubuild("explain", NO_HEADER, env=active).stdout


def test_a_hint_is_never_given_as_the_cause_of_our_own_failure():
    again = Request("pycuda", version="2021.1")
    assert (
        cause_in(CATALOGUE, "*** WARNING: nvcc not in path.\ng++: error: unrecognized option", again) is None
    )
    cause = cause_in(CATALOGUE, NO_HEADER, again)
    assert cause.fix == again and cause.remedy.startswith("gpubuild pycuda --version 2021.1\n")


def test_quiet_does_not_hide_the_answer():
    assert "no memory left" in gpubuild("explain", "-q", input=b"cuMemAlloc failed: out of memory").stdout


def test_a_quoted_line_is_escaped_for_a_terminal_that_lacks_its_characters(tmp_path):
    log = tmp_path / "log.txt"
    log.write_text("/home/Zoë/cuda.hpp:14:10: fatal error: cuda.h: No such file or directory\n", "utf-8")
    result = gpubuild("explain", log, env={"PYTHONIOENCODING": "ascii"}, expect=None)
    assert "Zo\\xeb" in result.stdout
