"""Each kind of project file gives the same pins, with their lines."""

import json
import random

import pytest

from gpubuild.core.configfiles import LARGEST_FILE
from gpubuild.core.errors import UsageError
from gpubuild.project.files import read_files
from gpubuild.project.model import Role, allows_python, source_of
from support.commands import sh
from support.environments import UV, write_tree
from support.stand_ins import stand_in_wheel

REQUIREMENTS = """# pins
--index-url https://example.test/simple
-e .
./vendor/thing-1.0.tar.gz
other @ https://example.test/other.whl
-r "more pins.txt"
NumPy[extra] == 2.3.5 \\
    --hash=sha256:00  # why
mako<1 ; python_version < "3"
"""
POETRY = """[tool.poetry.dependencies]
python = "~2.7 || ^3.8"
numpy = [{version = "^1.21", python = "<3.12"}, {version = "^2.1", python = ">=3.12"}]
scipy = {version = "~1.9", optional = true}
pycuda = {git = "https://example.test/fork.git", tag = "v1"}
mako = "1.0 || 1.2"

[tool.poetry.group.gpu.dependencies]
six = "1.15.0"
"""
ENVIRONMENT = """name: lab
channels: [conda-forge]
dependencies:
  - python=3.10
  - conda-forge::numpy=1.21
  - scipy >=1.2,<1.8
  - pywin32  # [win]
  - jpeg=9e=h024ee3a_2
  - pip:
      - pycuda==2020.1
      - -r more.txt
"""
PIPFILE = """[[source]]
name = "main"
url = "https://example.test/simple"

[packages]
numpy = "==1.21.6"
pycuda = {git = "https://example.test/fork.git", ref = "v1"}
pywin32 = {version = "*", sys_platform = "== 'win32'"}

[dev-packages]
six = "*"

[requires]
python_version = "3.8"
"""


@pytest.fixture
def read(tmp_path):
    """Write the files, and return the lines of the first that apply to Python 3.11, by package."""

    def run(files, python="3.11.0", built=("pycuda",)):
        write_tree(tmp_path, files)
        return read_files([tmp_path / next(iter(files))]).for_python(python, built)

    return run


def pins(lines):
    """Return each limit on a version, with its line's number."""
    return {line.requirement: line.line for found in lines.values() for line in found if line.specifier}


def locked(name, version, **more):
    fields = {"name": name, "version": version, **more}
    return "[[package]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_requirements_file_as_people_save_it(tmp_path, encoding, ending):
    (tmp_path / "more pins.txt").write_text("pycuda>=2022,<2025\n-r requirements.txt")
    (tmp_path / "requirements.txt").write_bytes(REQUIREMENTS.replace("\n", ending).encode(encoding))
    contents = read_files([tmp_path / "requirements.txt"])
    lines = contents.for_python("3.11.0")
    assert pins(lines) == {"pycuda<2025,>=2022": 1, "numpy==2.3.5": 7}
    assert lines["numpy"][0].hashes == ("sha256:00",)
    assert contents.index_options.indexes == ("https://example.test/simple",)


@pytest.mark.parametrize(
    "line",
    [
        "--pre -r sub/base.txt",
        "--requirement\tsub/base.txt",
        "-r sub\\base.txt",
        "-rsub/base.txt",
        "--requirement=sub/base.txt",
    ],
)
def test_each_way_to_include_a_file(read, line):
    assert pins(read({"r.txt": line, "sub/base.txt": "numpy==1.26.4"})) == {"numpy==1.26.4": 1}


def test_a_constraints_file_asks_for_no_package(read):
    lines = read({"r.txt": "-c c.txt\nsix", "c.txt": "numpy<2"})
    assert (lines["numpy"][0].role, lines["six"][0].role) == (Role.CONSTRAINT, Role.REQUIRED)


@pytest.mark.parametrize(
    ("line", "name", "source"),
    [
        ("pycuda @ git+https://example.test/a/b@v1", "pycuda", "git+https://example.test/a/b@v1"),
        ("git+https://example.test/a/Theano.git@rel/1", "theano", None),
        ("git+ssh://git@example.test/a/Theano.git", "theano", None),
        (
            "-e git+https://example.test/a/b.git#egg=Theano-dev",
            "theano",
            "git+https://example.test/a/b.git#egg=Theano-dev",
        ),
        ("https://example.test/Theano/Theano/archive/master.zip", "theano", None),
        ("https://example.test/files/scikit-cuda-0.5.3.tar.gz", "scikit-cuda", None),
    ],
)
def test_an_address_is_the_source_of_its_package(read, line, name, source):
    assert source_of(read({"r.txt": line})[name]).source == (source or line)


def test_a_line_that_cannot_be_read_keeps_its_package_and_spares_the_others(read):
    lines = read({"r.txt": "torch>=1.10.2+cu113\nnumpy==1.26.4"})
    assert lines["torch"][0].problem
    assert pins(lines) == {"numpy==1.26.4": 2}


def test_extras_and_groups_pin_too(read):
    text = '[project.optional-dependencies]\ngpu = [\n"numpy==1.26.4",\n]\n'
    text += '[dependency-groups]\na = ["six<2"]\nb = [{include-group = "a"}]\n'
    assert pins(read({"pyproject.toml": text})) == {"numpy==1.26.4": 3, "six<2": 6}


def test_of_extras_that_exclude_each_other_the_one_with_our_package_wins(read):
    text = '[project.optional-dependencies]\ncpu = ["numpy>=2"]\ngpu = ["numpy<2", "pycuda"]\n'
    assert pins(read({"pyproject.toml": text})) == {"numpy<2": 3}


def test_poetrys_table(read):
    lines = read({"pyproject.toml": POETRY})
    python = lines.pop("python")[0]
    assert [allows_python(python, version) for version in ("3.7", "3.8", "3.14")] == [False, True, True]
    assert pins(lines) == {"numpy<2.0,>=1.21": 3, "scipy<1.10,>=1.9": 4, "six==1.15.0": 9}
    assert lines["pycuda"][0].source == "git+https://example.test/fork.git@v1"
    assert "alternative version ranges" in lines["mako"][0].problem


@pytest.mark.parametrize("condition", ['extra == "gpu"', '"gpu" in extras', '"dev" in dependency_groups'])
@pytest.mark.parametrize(
    ("python", "pin"), [("3.11.0", {"numpy==1.26.4": 3}), ("3.12.0", {"numpy==2.4.6": 7})]
)
def test_a_lock_with_two_versions_whose_markers_name_an_extra(read, condition, python, pin):
    old = locked("numpy", "1.26.4", markers=f'python_version < "3.12" and {condition}')
    new = locked("numpy", "2.4.6", markers=f'python_version >= "3.12" and {condition}')
    assert pins(read({"poetry.lock": old + new}, python)) == pin


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.lock", locked("pycuda", "1") + 'source = {git = "https://example.test/f?rev=main#abc"}'),
        (
            "poetry.lock",
            locked("pycuda", "1")
            + 'source = {type = "git", url = "https://example.test/f", resolved_reference = "abc"}',
        ),
        (
            "pylock.toml",
            '[[packages]]\nname = "pycuda"\n'
            'vcs = {type = "git", url = "https://example.test/f", commit-id = "abc"}',
        ),
        (
            "Pipfile.lock",
            '{"_meta": {}, "default": {"pycuda": {"git": "https://example.test/f", "ref": "abc"}}}',
        ),
    ],
)
def test_a_locks_git_source_has_its_commit(read, name, text):
    assert source_of(read({name: text})["pycuda"]).source == "git+https://example.test/f@abc"


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_the_locks_that_uv_writes(tmp_path, name):
    for version in ("1.0", "2.0"):
        stand_in_wheel(tmp_path / "wheels", "demo", version)
    wanted = ["demo==1.0; python_version < '3.9'", "demo==2.0; python_version >= '3.9'"]
    table = f'[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = {wanted}\n'
    write_tree(tmp_path, {"pyproject.toml": table})
    sh(UV, "export", "--no-index", "--find-links", "wheels", "-o", "pylock.toml", cwd=tmp_path)
    lines = read_files([tmp_path / name]).for_python("3.11.0")["demo"]
    ((requirement, number),) = pins({"demo": lines}).items()
    assert requirement == "demo==2.0"
    assert (tmp_path / name).read_text().splitlines()[number - 1] == 'version = "2.0"'
    assert Role.REQUIRED in {line.role for line in lines}


@pytest.mark.parametrize(("name", "ending"), [("environment.yml", "\n"), ("ENV.YAML", "\r")])
def test_an_environment_file(read, name, ending):
    lines = read({name: ENVIRONMENT.replace("\n", ending), "more.txt": "six==1.15.0"})
    assert pins(lines) == {
        "python==3.10.*": 4,
        "numpy==1.21.*": 5,
        "scipy<1.8,>=1.2": 6,
        "pycuda==2020.1": 10,
        "six==1.15.0": 1,
    }
    assert "pywin32" not in lines


@pytest.mark.parametrize(
    "text",
    [
        "# platform: linux-64\nnumpy=1.16.4=py37h7e9f1db_0\nopenssl=1.1.1k=h7b6447c_1\n",
        "@EXPLICIT\nhttps://example.test/main/linux-64/numpy-1.16.4-py37h7e9f1db_0.conda#00\n",
        "_libgcc_mutex\nnumpy=1.16.4=pypi_0\n",
    ],
)
def test_what_conda_list_exports(read, text):
    assert pins(read({"spec.txt": text})) == {"numpy==1.16.4": 2}


def test_a_pipfile(read):
    lines = read({"Pipfile": PIPFILE})
    assert pins(lines) == {"numpy==1.21.6": 6, "python==3.8.*": 14}
    assert lines["pycuda"][0].source == "git+https://example.test/fork.git@v1"
    assert lines["six"][0].role is Role.OPTIONAL
    assert "pywin32" not in lines


@pytest.mark.parametrize("name", ["r.txt", "uv.lock", "environment.yml", "Pipfile.lock"])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(10 * LARGEST_FILE)
    with pytest.raises(UsageError, match="larger than 32 MB"):
        read_files([tmp_path / name])


def test_a_lock_of_3000_packages_keeps_every_pin(read):
    lock = "version = 1\n" + "".join(locked(f"package-{number}", f"1.{number}") for number in range(3000))
    assert pins(read({"uv.lock": lock})) == {f"package-{n}==1.{n}": 3 * n + 4 for n in range(3000)}


def test_a_setup_py_is_not_run(tmp_path):
    write_tree(tmp_path, {"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    with pytest.raises(UsageError) as refusal:
        read_files([tmp_path / "setup.py"])
    assert "requirements.txt" in refusal.value.finding.remedy
    assert not (tmp_path / "ran").exists()


def written_as(kind, versions, generator):
    """Return a file of that kind with these exact pins, spelled and spaced at random."""
    space = generator.choice(["", " "])
    items = [
        (generator.choice([name, name.upper(), name.replace("-", "_")]), version)
        for name, version in versions.items()
    ]
    texts = [f"{name}{space}=={space}{version}" for name, version in items]
    return {
        "requirements.txt": "".join(
            text + generator.choice(["\n", "  # why\n\n", " \\\n --hash=sha256:0\n"]) for text in texts
        ),
        "pyproject.toml": generator.choice(
            [
                f"[project]\ndependencies = {json.dumps(texts, indent=1)}",
                "[tool.poetry.dependencies]\n"
                + "".join(f'{name} = "{version}"\n' for name, version in items),
            ]
        ),
        "poetry.lock": "".join(locked(name, version) for name, version in items),
        "Pipfile": "[packages]\n" + "".join(f'{name} = "=={version}"\n' for name, version in items),
        "Pipfile.lock": json.dumps(
            {"_meta": {}, "default": {n: {"version": f"=={v}"} for n, v in items}}, indent=1
        ),
        "environment.yml": "dependencies:\n" + "".join(f"- {name}=={version}\n" for name, version in items),
    }[kind]


KINDS = ["requirements.txt", "pyproject.toml", "poetry.lock", "Pipfile", "Pipfile.lock", "environment.yml"]


def random_versions(generator):
    names = [f"package-{number}x" for number in generator.sample(range(1000), generator.randint(1, 8))]
    return {name: ".".join(str(generator.randint(1, 30)) for _ in range(3)) for name in names}


@pytest.mark.parametrize("kind", KINDS)
def test_random_pins_are_read_back_with_their_lines(read, kind):
    for seed in range(40):
        generator = random.Random(seed)
        versions = random_versions(generator)
        text = written_as(kind, versions, generator)
        found = pins(read({kind: text}))
        assert set(found) == {f"{name}=={version}" for name, version in versions.items()}, seed
        for name, version in versions.items():
            line = text.splitlines()[found[f"{name}=={version}"] - 1]
            assert version in line or name in line.lower().replace("_", "-"), seed


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, kind):
    outcomes = set()
    for seed in range(300):
        generator = random.Random(seed)
        characters = list(
            {
                "pyproject.toml": POETRY,
                "Pipfile": PIPFILE,
                "environment.yml": ENVIRONMENT,
                "requirements.txt": REQUIREMENTS,
            }.get(kind)
            or written_as(kind, random_versions(generator), generator)
        )
        for _ in range(generator.randint(1, 3)):
            place = generator.randrange(len(characters))
            characters[place : place + generator.randint(0, 3)] = generator.choice(
                ["", *"\n -=\"'[]{}:#@;*\\é1", "\ufeff"]
            )
        try:
            outcomes.add(bool(read({kind: "".join(characters), "more.txt": "", "more pins.txt": ""})))
        except UsageError as refusal:
            assert refusal.finding.remedy, seed
    assert True in outcomes
