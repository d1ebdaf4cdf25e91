"""Generates kernels that store strides, offsets and values, and reads those numbers from the PTX.

The strides and offsets come from pointer arithmetic in the kernel, so they are what the generated code uses.
That can differ from what `sizeof` and `offsetof` say.
"""

import itertools
import random
import re
from dataclasses import dataclass, field

SIZES = {"char": 1, "bool": 1, "short": 2, "int": 4, "float": 4, "double": 8, "long long": 8, "void *": 8}
SIZES |= {"float2": 8, "float3": 4, "float4": 16, "uchar4": 4, "wchar_t": 4, "int64_t": 8, "long": 8}
BIT_FIELD_WIDTHS = {"char": 8, "short": 16, "int": 32, "unsigned": 32, "long long": 64, "bool": 1}
ALIGNMENTS = (1, 2, 4, 8, 16, 32, 64)


@dataclass
class Case:
    # In all texts, @ stands for a suffix that makes a name the case's own.
    declarations: str
    values: list
    # Whether NVRTC may refuse the case. It may never give other values than nvcc.
    may_be_refused: bool = False
    options: list = field(default_factory=list)
    # Whether the declarations are in a header.
    in_header: bool = False
    name: str = ""

    @property
    def header(self):
        return self.declarations.replace("@", self.name) + "\n"

    @property
    def source(self):
        stores = "".join(
            f"  out[{index}] = (long long)({value});\n" for index, value in enumerate(self.values)
        )
        start = f'#include "{self.name}.h"\n' if self.in_header else self.header
        kernel = f'extern "C" __global__ void {self.name}(char *memory, long long *out) {{\n{stores}}}\n'
        return start + kernel.replace("@", self.name)


def generate(seed, count):
    """Return `count` structs and `count` conditions, and all the fixed cases."""
    generator = random.Random(seed)
    cases = [make(generator) for make in (_struct, _condition) for _ in range(count)]
    cases += [Case(text, values, may_be_refused) for text, values, may_be_refused in _FIXED]
    for number, case in enumerate(cases):
        case.name, case.in_header = f"case{number}", generator.random() < 0.25
    return cases


def generate_options(seed, count):
    generator = random.Random(seed)
    cases = []
    # No two cases may have the same options: they would be compiled together, and their names would clash.
    for number, chosen in enumerate(generator.sample(list(itertools.permutations(_OPTIONS, 3)), count)):
        options = [word for words in chosen for word in words]
        tests = "".join(f"#ifdef {name}\n+ {1 << bit}\n#endif\n" for bit, name in enumerate(_SET_BY_OPTIONS))
        text = (
            f"#define S(...) #__VA_ARGS__\n#define TEXT(...) S(__VA_ARGS__)\nenum {{ bits = 0\n{tests}}};\n"
        )
        text += "#ifndef AFTER\n#define AFTER\n#endif\ntypedef struct { float x, y, z; } AFTER P;"
        values = ["bits", "sizeof(TEXT(A))", "sizeof(TEXT(B))", "sizeof(TEXT(F(1)))", "__cplusplus / 100"]
        cases.append(Case(text, [*values, _offset("P", "[1]")], options=options, name=f"case{number}"))
    return cases


def stored_values(ptx, case):
    """Follow the kernel's PTX, and return what it stores. None stands for a value that is not a constant."""
    body = re.search(rf"\.entry {case.name}\(.*?^\}}", ptx.decode(), re.DOTALL | re.MULTILINE)[0]
    out, registers, stored = 1 << 40, {}, {}

    def value(operand):
        return int(operand) if re.fullmatch(r"-?\d+", operand) else registers.get(operand)

    for operation, operands in re.findall(r"^\s+([a-z]+)\S*\s+(.+);", body, re.MULTILINE):
        target, *sources = (operand.strip() for operand in operands.split(","))
        if operation == "st" and target.startswith("[%rd"):
            register, _, offset = target.strip("[]").partition("+")
            stored[((value(register) or 0) + int(offset or 0) - out) // 8] = value(sources[0])
        elif operation == "ld":
            registers[target] = (
                {"0]": 1 << 20, "1]": out}.get(sources[0][-2:]) if "param" in sources[0] else None
            )
        elif operation in _OPERATIONS and all(re.fullmatch(r"%\w+|-?\d+", source) for source in sources):
            numbers = list(map(value, sources))
            registers[target] = None if None in numbers else _OPERATIONS[operation](*numbers)
        else:
            registers[target] = None
    return [stored.get(index) for index in range(len(case.values))]


_OPERATIONS = {"mov": int, "cvta": int, "add": int.__add__, "sub": int.__sub__}


def _offset(name, place):
    return f"(char *)&(({name} *)memory){place} - memory"


def _alignment(generator, number):
    """Return the macros that are needed, and an attribute that asks for that alignment."""
    return generator.choice(
        [
            ("", f"__align__({number})"),
            ("", f"__attribute__((aligned({number})))"),
            ("", f"__attribute__ (( __aligned__ ( {number} ) ))"),
            ("", f"/* }} */ __builtin_align__(\n{number})"),
            ("#define ALIGN@(n) __align__(n)\n", f"ALIGN@({number})"),
            (f"#define IN@{number} __align__({number})\n#define BY@{number} IN@{number}\n", f"BY@{number}"),
            (
                "#if defined(__CUDACC__)\n#define ANY@(n) __align__(n)\n#elif defined(__GNUC__)\n"
                "#define ANY@(n) __attribute__((aligned(n)))\n#else\n#define ANY@(n)\n#endif\n",
                f"ANY@({number})",
            ),
        ]
    )


def _struct(generator):
    macros, members, values, natural, is_odd = [], [], [], 1, False
    has_aligned_member = False

    def aligned(at_least):
        nonlocal is_odd
        number = generator.choice([n for n in ALIGNMENTS if n >= at_least or generator.random() < 0.03])
        is_odd = is_odd or number < at_least
        needed, attribute = _alignment(generator, number)
        macros.append(needed)
        return attribute, number

    for number in range(generator.randint(1, 5)):
        name = f"m{number}"
        if generator.random() < 0.25:
            kind, bits = generator.choice(list(BIT_FIELD_WIDTHS.items()))
            members.append(f"{kind} {name} : {generator.randint(1, bits)};")
            members += generator.choice([[], [], [f"{kind} : 0;"], ["int : 3;"]])
            natural = max(natural, bits // 8, 4)
            values += [f"word@(&set_{name}@, {word})" for word in (0, 1)] + [f"read_{name}@()"]
            continue
        kind, size = generator.choice(list(SIZES.items()))
        words = [kind, name + generator.choice(["", "", "[3]", "[2][5]"])]
        if generator.random() < 0.2:
            attribute, alignment = aligned(size)
            words.insert(generator.choice([0, 2] if "*" in kind else [0, 1, 2]), attribute)
            size, has_aligned_member = max(size, alignment), True
        elif generator.random() < 0.1:
            words.append("__attribute__((packed))")
        members.append(" ".join(words) + ";")
        natural = max(natural, size)
        values.append(_offset("P@", f"[1].{name}"))

    places = {"before": [], "after": []}
    if generator.random() < 0.75:
        places[generator.choice(["before", "after", "after"])].append(aligned(natural)[0])
    if generator.random() < 0.05:
        places[generator.choice(["before", "after"])].append(aligned(natural)[0])
        is_odd = True
    if generator.random() < 0.2:
        places[generator.choice(["before", "after"])].append("__attribute__((packed))")
    key = generator.choice(["struct", "struct", "struct", "union"])
    head, tail = f"{key} {' '.join(places['before'])}", " ".join(places["after"])
    body = "{\n  " + "\n  ".join(members) + f"\n}} {tail}"
    text = generator.choice(
        [
            f"typedef {head} {body} P@;",
            f"typedef {head} Tag@ {body} P@;",
            f"{head} P@ {body};",
            # After a template, nvcc takes one attribute only.
            f"template <class T, int N = (1 > 0)> {head} T@ {body};\ntypedef T@<int> P@;"
            if len(places["after"]) < 2
            else f"{head} P@ {body};",
            f"namespace n@ {{ struct Out {{ {head} In {body} inner; }}; }}\ntypedef n@::Out::In P@;",
            "#define DECLARE@(name) "
            + f"typedef {head} {body} name".replace("\n", " \\\n")
            + "\nDECLARE@(P@);",
            f"#if 0\nstruct Other@ {{\n#else\n{head} P@ {{ {' '.join(members)} }} {tail};\n#endif",
        ]
    )
    if generator.random() < 0.15:
        packing = generator.choice([1, 1, 2, 4])
        text = f"#pragma pack(push, {packing})\n{text}\n#pragma pack(pop)"
        is_odd = is_odd or has_aligned_member or (packing > 1 and " : " in text)
    is_odd = is_odd or (has_aligned_member and "template" in text and "packed" in text)
    text += "\nstruct Holder@ { char first; P@ items[2]; char last; };\n"
    text += (
        "__device__ inline long long word@(void (*set)(P@ *), int index) {\n"
        "  union { P@ p; long long words[(sizeof(P@) + 15) / 8]; } u; memset(&u, 0, sizeof u);\n"
        "  set(&u.p); long long word; memcpy(&word, (char *)&u + 8 * index, 8); return word; }\n"
    )
    for name in re.findall(r"(m\d) :", " ".join(members)):
        text += f"__device__ inline void set_{name}@(P@ *p) {{ p->{name} = ~p->{name}; }}\n"
        text += f"__device__ inline long long read_{name}@() "
        text += f"{{ P@ p = {{}}; set_{name}@(&p); return p.{name}; }}\n"
    values += ["sizeof(P@)", "alignof(P@)", _offset("P@", "[3]"), _offset("Holder@", "[1].items[1]")]
    return Case("".join(dict.fromkeys(macros)) + text, values, is_odd)


# Macros that NVRTC must know as nvcc does, and macros that only a host compiler can know.
_KNOWN = """
    __BYTE_ORDER__ __ORDER_BIG_ENDIAN__ __ORDER_LITTLE_ENDIAN__ BYTE_ORDER LITTLE_ENDIAN __linux__ __unix__
    __x86_64__ __aarch64__ __LP64__ _LP64 __SIZEOF_POINTER__ __SIZEOF_LONG__ __CHAR_BIT__ __WORDSIZE __NVCC__
    __CUDACC__ __CUDA_ARCH__ __USE_FAST_MATH__ __CUDA_FTZ _GNU_SOURCE _WIN32 _MSC_VER __APPLE__ __clang__
    __OPENCL_VERSION__ _OPENMP _DEBUG _MY_KERNEL_H_ TIME_STEPS L_MAX CHAR_BIT INT_MAX EXIT_FAILURE isnan pow
"""
_OF_THE_HOST = "__GNUC__ __GLIBC__ __GNUC_MINOR__ PATH_MAX BUFSIZ FP_NAN __SSE2__ __INT_MAX__ _POSIX_C_SOURCE"


def _condition(generator):
    used = []

    def name():
        used.append(generator.choice((_KNOWN if generator.random() < 0.85 else _OF_THE_HOST).split()))
        return used[-1]

    def test(depth):
        forms = [
            lambda: f"defined({name()})",
            lambda: f"!defined {name()}",
            lambda: f"{name()} {generator.choice(['==', '>', '<='])} {name()}",
            lambda: f"{name()} > {generator.choice([0, 4, 1000])}",
            lambda: f"({test(depth - 1)} {generator.choice(['&&', '||'])} {test(depth - 1)})",
        ]
        return generator.choice(forms if depth else forms[:-1])()

    start = generator.choice(
        [
            lambda: f"#if {test(2)}",
            lambda: f"#ifdef {name()}",
            lambda: f"# /* a */ ifndef {name()} // b",
            lambda: f"#define VIA@ ({name()} > 1)\n#if VIA@ || {test(1)}",
        ]
    )()
    text = f"{start}\n#define V@ 1\n#elif {test(1)}\n#define V@ 2\n#else\n#define V@ 3\n#endif"
    return Case(text, ["V@"], may_be_refused=bool(set(used) & set(_OF_THE_HOST.split())))


def _layout(text, may_be_refused=True):
    return text, ["sizeof(P@)", "alignof(P@)", _offset("P@", "[1].x")], may_be_refused


def _values(*values, text="", may_be_refused=False):
    return text, list(values), may_be_refused


_XYZ = "float y, z, x;"
_FIXED = [
    _layout(f"typedef struct {{ {_XYZ} }} __align__(16) P@;", False),
    _layout(f"typedef struct {{ {_XYZ} }} P@ __attribute__((packed));", False),
    _layout(f"__align__(16) struct P@ {{ {_XYZ} }};", False),
    _layout(
        f"struct B@ {{ char c; }};\nstruct P@ final : public B@ {{ {_XYZ} char d; }} __align__(32);", False
    ),
    _layout(
        "class P@ { public: __device__ P@() { if (x) { x = 1; } } float y, z, x; } __align__(16);", False
    ),
    _layout("enum E@ { A@ } __attribute__((packed));\nstruct P@ { E@ e; char x; };", False),
    _layout("struct B@ { int a; char b; __device__ B@() {} };\nstruct P@ : B@ { char x; };", False),
    _layout("struct P@ { char c; long double d; __int128 i; char x; };", False),
    _layout("typedef double D@ __attribute__((aligned(4)));\nstruct P@ { char c; D@ d; char x; };", False),
    _layout("struct __attribute__((aligned)) P@ { char x; };", False),
    _layout("struct alignas(16) P@ { char c; alignas(8) char x; };", False),
    _layout(
        "__device__ void f@() {}\n__align__(16) __device__ float v@[3];\nstruct P@ { char c, x; };", False
    ),
    _layout(f"#define END@ }} __align__(16)\nstruct P@ {{ {_XYZ} END@;"),
    _layout(f"#define END@ }}\nstruct P@ {{ {_XYZ} END@ __align__(16);"),
    _layout(f"#define BEGIN@(n) struct n {{\nnamespace {{ BEGIN@(P@) {_XYZ} }} __align__(16); }}"),
    _layout(f"#define HEAD@(n) struct n\nHEAD@(P@) {{ {_XYZ} }} __align__(16);"),
    _layout(f"#define BODY@ {{ {_XYZ} }}\nstruct P@ BODY@ __align__(16);"),
    _layout(f"#define BODY@ {{ {_XYZ} }} __align__(16)\nstruct P@ BODY@;"),
    _layout(f"#define NAME@(n) __align__(16) n\ntypedef struct {{ {_XYZ} }} NAME@(P@);"),
    _layout(f"#define MAKE@(a) typedef struct {{ {_XYZ} }} a P@\nMAKE@(__align__(16));"),
    _layout(f"#define WRAP@(...) __VA_ARGS__ __align__(16)\nWRAP@(struct P@ {{ {_XYZ} }});"),
    _layout(f"#define ALIAS@ __align__\nstruct P@ {{ {_XYZ} }} ALIAS@(16);"),
    _layout(f"struct P@ {{ {_XYZ} }}\n#if 1\n__align__(16)\n#endif\n;"),
    _layout(f"struct P@ {{ {_XYZ} }}\n#if 0\nunused@\n#else\n__align__(16)\n#endif\n;"),
    _layout(f"#if 0\nunion P@ {{\n#else\nstruct P@ {{\n#endif\n{_XYZ} }} __align__(16);"),
    _layout(f"#define A@ __align__(4)\nstruct P@ {{ {_XYZ}\n#undef A@\n#define A@ __align__(16)\n}} A@;"),
    _layout(f"#define N@ 4\nstruct P@ {{ {_XYZ}\n#undef N@\n#define N@ 16\n}} __align__(N@);"),
    _layout(f"typedef struct {{ {_XYZ} }} alignas(16) P@;"),
    _layout("#define FIELD@(t, n) t n __align__(2)\nstruct P@ { char c; FIELD@(double, d); char x; };"),
    _layout("struct P@ { char c; double d __align__(32) __align__(16); char x; };"),
    _layout("struct P@ { char c; int b : 3 __align__(8); char x; };"),
    _layout("struct P@ { char c; int b : 20 __align__(1); int d : 20 __align__(2); char x; };"),
    _layout("struct [[gnu::packed]] P@ { int i; char x; };"),
    _layout("struct E@ {};\nstruct P@ { [[no_unique_address]] E@ e; char x; };"),
    _layout("typedef int H@ __attribute__((mode(HI)));\nstruct P@ { H@ h; char x; };"),
    _layout("struct __attribute__((ms_struct)) P@ { char a : 1; int b : 2; char x; };"),
    _layout("struct P@ { char c; int none[0]; char x; };"),
    _layout('_Pragma("pack(push, 1)")\nstruct P@ { char c; int x; };\n_Pragma("pack(pop)")', False),
    _values("V@", text="enum { V@ = 1 // a comment \\ \n + 1\n};"),
    _values("V@", text="#define V@ 1 \\\t\r\n + 1\r\n"),
    _values(
        "V@",
        text='#define V@ 1\n#pragma push_macro("V@")\n#undef V@\n#define V@ 2\n#pragma pop_macro("V@")',
        may_be_refused=True,
    ),
    _values(
        "N@()",
        "N@(1, 2)",
        text="#define T@(a, b, c, n, ...) n\n#define N@(...) T@(0, ##__VA_ARGS__, 2, 1, 0)",
    ),
    _values("S@(1, 2)", text="#define S@(rest...) (0, rest)"),
    _values(
        "V@",
        text="#if __has_include(<unistd.h>)\n#define V@ 1\n#else\n#define V@ 2\n#endif",
        may_be_refused=True,
    ),
    _values("V@", text='#if __has_include("absent.h")\n#define V@ 1\n#else\n#define V@ 2\n#endif'),
    _values("V@", text="#if __has_include(<stdint.h>)\n#define V@ 1\n#else\n#define V@ 2\n#endif"),
    *(
        _values("V@", text=f"#if {test}\n#define V@ 1\n#else\n#define V@ 2\n#endif", may_be_refused=True)
        for test in (
            "defined(__has_attribute)",
            "defined(__has_builtin)",
            "__has_cpp_attribute(nodiscard)",
            "defined(__has_feature)",
            "__has_attribute(aligned)",
            "__has_attribute(packed)",
            "__has_builtin(__builtin_expect)",
            "defined(__EDG__)",
            "defined(__COUNTER__)",
            "'\\377' < 0",
            "-1 < 0u",
            "true",
            "not 0 and 1",
        )
    ),
    _values("'ab'", "'\\377'", "L'\\xffff'", 'sizeof("µ")', 'sizeof(L"µ")', 'sizeof("\\u00b5")', '"µ"[0]'),
    _values("'\\e'", 'sizeof(u8"µ")', 'sizeof(u"µ")', "L'µ'", "L'\\u00b5'", 'sizeof("\\\\u00b5")'),
    _values('sizeof("??=")', 'sizeof(R"x(} __align__(1) linux)x")', "0b101", "1'000", "0x1p4"),
    _values("sizeof(4294967295)", "sizeof(0xffffffff)", "sizeof(1.0L)", "sizeof(NULL)", "-2147483648 < 0"),
    _values("sizeof(E@)", "A@ - 1 < 0", "sizeof(F@)", text="enum E@ { A@ }; enum F@ { B@ = 1LL << 40 };"),
    _values(
        "f@()",
        text="enum E@ { A@, B@, C@, D@ };\n"
        "__device__ int f@() { struct { E@ e : 2; } s = {D@}; return s.e; }",
    ),
    _values(
        *(f"sizeof({call})" for call in ("abs(1L)", "abs(1.f)", "abs(1.)", "abs((short)1)", "fabs(1.f)"))
    ),
    _values(*(f"sizeof({call})" for call in ("pow(1.f, 2)", "isnan(1.f)", "min(1UL, 2L)", "max(1.f, 2.)"))),
    _values(*(f"sizeof({call})" for call in ("floor(1.f)", "ldexp(1.f, 1)", "fmod(1.f, 2.f)", "rsqrt(1.f)"))),
    _values("sizeof(clock())", "sizeof(threadIdx.x)", "sizeof(warpSize)", "sizeof(INFINITY)", "sizeof(M_PI)"),
    _values("sizeof(__func__)", "sizeof(size_t)", "sizeof(ulong)", "sizeof(long2)", "alignof(double2)"),
    _values("(1 ?: 2)", may_be_refused=True),
    _values(
        "f@()",
        text="__device__ int g@(int a, int b) { return 10 * a + b; }\n"
        "__device__ int f@() { int i = 1; return g@(i++, i++); }",
    ),
]

_SET_BY_OPTIONS = ("A", "B", "NDEBUG", "__CUDACC_RDC__", "__USE_FAST_MATH__", "__CUDA_PREC_DIV")
_OPTIONS = [
    *(["-DA"], ["-DA=1,B=22"], ['-DB="x, y"'], ['-DA=\\"x\\"'], ["-DB=1\\,2"], ["-D", "A=1 + 2"], ["-DA="]),
    *(["-UA"], ["--undefine-macro=B"], ["-DF(x)=x+x"], ["-DNDEBUG"], ["-DAFTER=__align__(16)"]),
    *(
        ["--use_fast_math"],
        ["--fmad=false"],
        ["-prec-div=false"],
        ["-rdc=true"],
        ["-std=c++14"],
        ["-O3"],
        ["-w"],
    ),
]
