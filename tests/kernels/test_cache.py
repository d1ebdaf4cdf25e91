"""The cache starts no process, and misses no change."""

import os
import shutil

import pytest

from support.environments import write_tree
from support.released import released_file

pytestmark = pytest.mark.slow

KERNEL = 'extern "C" __global__ void fill(int *out) { *out = VALUE; }\n'
PLAIN = KERNEL.replace("VALUE", "7")
OLD, NEW = "#define VALUE 1111\n", "#define VALUE 2222\n"
ALIGNED = "typedef struct { float x, y, z; } __align__(16) P;\n__global__ void f(P *p) { p[1].x = 1; }\n"
HOST_HEADER = "#include <utility>\n"


@pytest.fixture
def build(compiler, tmp_path):
    """Compiles to PTX, in which the value shows, with the folders first/ and second/ on the path."""

    def build(start, mode="nvrtc", **arguments):
        folders = [tmp_path / "first", tmp_path / "second"]
        return compiler(start + KERNEL, mode, include_dirs=folders, target="ptx", **arguments)

    return build


@pytest.mark.parametrize(
    ("mode", "by", "headers"),
    [
        ("nvrtc", "nvrtc", ["pycuda-complex.hpp", "cuda_fp16.h"]),
        ("auto", "nvcc", []),
        ("auto", "nvcc", ["utility", "pycuda-complex.hpp", "cuda_fp16.h"]),
        ("auto", "nvcc", ["curand_kernel.h"]),
        pytest.param("auto", "nvcc", ["cub/block/block_reduce.cuh"], marks=pytest.mark.extended),
    ],
    ids=str,
)
def test_a_hit_in_a_new_process_starts_no_other(compiler, new_compiler, mode, by, headers):
    source = "".join(f"#include <{name}>\n" for name in headers) + PLAIN
    first, again = compiler(source, mode), new_compiler()(source, mode)
    assert first.by == by
    assert (again.by, again.processes, again.binary) == ("cache", [], first.binary)


def test_a_relative_folder_is_taken_from_the_current_one(new_compiler, tmp_path):
    write_tree(tmp_path, {"old/value.h": OLD, "new/value.h": NEW})
    for folder, value in (("old", b"1111"), ("new", b"2222"), ("old", b"1111")):
        compiler = new_compiler(cwd=tmp_path / folder)
        assert (
            value
            in compiler('#include "value.h"\n' + KERNEL, "nvrtc", include_dirs=["."], target="ptx").binary
        )


def test_a_kernel_that_an_earlier_release_cached_is_not_served(new_compiler, with_record, record, tmp_path):
    variables = with_record(record)
    package, source = tmp_path / "site/pycuda", ALIGNED
    for file in ("kernels", "kernels_nvrtc", "kernel_headers", "nvrtc_differences", "nvrtc_options"):
        (package / f"_{file}.py").write_text(released_file("0.2.0", f"patches/pycuda/{file}.py"))
    assert b"+12]" in new_compiler(variables)(source, "nvrtc", target="ptx").binary
    shutil.rmtree(package)
    assert b"+16]" in new_compiler(with_record(record))(source, "nvrtc", target="ptx").binary


# How the source reaches second/value.h, the other files on the way, and whether that can be followed.
ROUTES = {
    "quotes": ('#include "value.h"\n', {}, True),
    "deep": (
        "#include <a/a.h>\n",
        {"first/a/a.h": '#include "b.h"\n', "first/a/b.h": "#include <value.h>"},
        True,
    ),
    "upward": ('#include "a.h"\n', {"first/a.h": '#include "../second/value.h"\n'}, True),
    "circle": (
        "#include <a.h>\n",
        {"first/a.h": '#pragma once\n#include "./a.h"\n#include <value.h>\n'},
        True,
    ),
    "spaced": ("  #  include<value.h>\n", {}, True),
    "comments": ('/* a\n */ # /* b\n */ include /**/ "value.h" // c\n', {}, True),
    "false comment": ('#define TEXT "/*"\n#include "value.h"\n#define MORE "*/"\n', {}, True),
    "split line": ('#inc\\\nlude "val\\\r\nue.h"\r\n', {}, True),
    "digraph": ('%:include "value.h"\n', {}, True),
    "macro": ('#define NAME "value.h"\n#include NAME\n', {}, False),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_changed_header_is_noticed(build, tmp_path, route):
    start, files, followed = ROUTES[route]
    header = write_tree(tmp_path, {**files, "second/value.h": OLD}) / "second/value.h"
    assert b"1111" in build(start).binary
    assert build(start).by == ("cache" if followed else "nvrtc")

    before = header.stat()
    header.write_text(NEW)
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"2222" in build(start).binary


@pytest.mark.parametrize(
    ("mode", "start", "options"),
    [
        ("nvrtc", "", ["-include", "value.h"]),
        ("nvrtc", "#include NAME\n", ["-DNAME=<value.h>"]),
        ("auto", '#define NAME "value.h"\n#include NAME\n', []),
        ("auto", "#define H(x) <x.h>\n#include H(value)\n", []),
        ("auto", HOST_HEADER, ["-include", "value.h"]),
        ("auto", "#include <marked.h>\n", []),
        ("nvcc", '# include "value.h"\n', []),
    ],
)
def test_so_is_one_that_an_option_names_or_that_nvcc_reads(build, tmp_path, mode, start, options):
    write_tree(tmp_path, {"second/value.h": OLD, "first/marked.h": "\ufeff#include <value.h>\n"})
    assert b"1111" in build(start, mode, options=options).binary
    write_tree(tmp_path, {"second/value.h": NEW})
    assert b"2222" in build(start, mode, options=options).binary


@pytest.mark.parametrize(
    ("mode", "start", "shadow"),
    [
        ("nvrtc", "#include <value.h>\n", "first/value.h"),
        ("nvrtc", "#include <a/a.h>\n", "second/a/value.h"),
        ("nvrtc", "#include <float.h>\n#ifndef VALUE\n#include <value.h>\n#endif\n", "first/float.h"),
        ("auto", HOST_HEADER + "#include <value.h>\n", "first/value.h"),
    ],
)
def test_a_new_file_earlier_on_the_path_is_noticed(build, tmp_path, mode, start, shadow):
    write_tree(tmp_path, {"second/value.h": OLD, "second/a/a.h": '#include "value.h"\n'})
    assert b"1111" in build(start, mode).binary and build(start, mode).by == "cache"
    write_tree(tmp_path, {shadow: NEW})
    assert b"2222" in build(start, mode).binary


@pytest.mark.parametrize(
    ("mode", "question"),
    [
        ("nvrtc", "#if __has_include(<extra.h>)"),
        ("nvrtc", "#define HAS(x) __has_include(<x.h>)\n#if HAS(extra)"),
        ("nvrtc", '#define NAME "extra.h"\n#if __has_include(NAME)'),
        ("auto", '#if __has_include("extra.h")'),
    ],
)
def test_a_header_that_is_only_asked_about_counts(build, tmp_path, mode, question):
    start = f"{question}\n{NEW}#else\n{OLD}#endif\n"
    assert b"1111" in build(start, mode).binary
    write_tree(tmp_path, {"first/extra.h": ""})
    assert b"2222" in build(start, mode).binary


def test_a_link_that_leads_elsewhere_is_noticed(build, tmp_path):
    inner = '#include "../value.h"\n'
    write_tree(tmp_path, {"old/in/a.h": inner, "new/in/a.h": inner, "old/value.h": OLD, "new/value.h": NEW})
    (tmp_path / "first").symlink_to("old/in")
    assert b"1111" in build("#include <a.h>\n").binary
    (tmp_path / "first").unlink()
    (tmp_path / "first").symlink_to("new/in")
    assert b"2222" in build("#include <a.h>\n").binary


def test_options_architecture_and_target_each_have_their_entry(compiler):
    requests = [{}, {"options": ["--fmad=false"]}, {"arch": "sm_86"}, {"target": "ptx"}]
    assert [compiler(PLAIN, "nvrtc", **each).by for each in requests * 2] == ["nvrtc"] * 4 + ["cache"] * 4


def test_what_nvrtc_compiled_for_want_of_nvcc_is_not_served_where_nvcc_may_run(build):
    start = f"#ifndef __CUDACC_RTC__\n{NEW}#else\n{OLD}#endif\n"
    assert b"1111" in build(start, "nvrtc").binary and b"2222" in build(start, "auto").binary


def test_pycudas_settings_for_the_cache_keep_their_meaning(compiler, tmp_path):
    def twice(**arguments):
        return [compiler(PLAIN, "nvrtc", **arguments).by for _ in range(2)]

    assert twice(cache_dir=False) == twice(env={"PYCUDA_DISABLE_CACHE": "1"}) == ["nvrtc", "nvrtc"]
    assert list(tmp_path.iterdir()) == []
    assert twice(cache_dir=None, env={"PYCUDA_CACHE_DIR": tmp_path / "named"}) == ["nvrtc", "cache"]
    assert twice(cache_dir=None, env={"XDG_CACHE_HOME": tmp_path / "home"}) == ["nvrtc", "cache"]
    assert sorted(path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.kernel")) == [
        "home",
        "named",
    ]


def test_a_damaged_entry_is_compiled_again(compiler, tmp_path):
    whole = compiler(PLAIN, "nvrtc").binary
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    again = compiler(PLAIN, "nvrtc")
    assert (again.by, again.binary, compiler(PLAIN, "nvrtc").by) == ("nvrtc", whole, "cache")


def test_a_cache_that_cannot_be_written_is_no_error(compiler, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert compiler(PLAIN, "nvrtc").by == "nvrtc"


def test_processes_share_a_cache(new_compiler, tmp_path):
    compilers = [new_compiler() for _ in range(3)]
    for value in range(1000, 1010):
        for each in compilers:
            each.ask(KERNEL.replace("VALUE", str(value)), "nvrtc", target="ptx")
        (binary,) = {each.answer().binary for each in compilers}
        assert str(value).encode() in binary
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".kernel"] * 10
