"""The shape of the code: what may import what, and what only one folder may know."""

import ast
import graphlib
import re

import pytest

from gpubuild.core.codes import Code
from support import CHECKOUT

ENGINE = CHECKOUT / "builder/gpubuild"
# Each imports only those after it.
LAYERS = [
    *(
        "__main__",
        "cli",
        "api",
        "commands",
        "pipeline",
        "doctor",
        "testing",
        "build",
        "install",
        "obtain",
        "plan",
        "explain",
    ),
    *("registry", "recipe", "project", "inspect", "runtime", "platforms", "core", "probes", "__init__"),
]


def name_of(file):
    return ".".join(file.relative_to(ENGINE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(file): file for file in ENGINE.rglob("*.py")}


def layer_of(module):
    return [*module.split("."), "__init__"][1]


def imports_of(file):
    """Wherever they stand: in a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module


def own_imports_of(file):
    return {name for name in imports_of(file) if name.partition(".")[0] == "gpubuild"}


def test_a_folder_imports_only_those_below_it():
    assert {layer_of(module) for module in MODULES} == set(LAYERS)
    upward = [
        (module, imported)
        for module, file in MODULES.items()
        for imported in own_imports_of(file)
        if LAYERS.index(layer_of(imported)) < LAYERS.index(layer_of(module))
    ]
    assert upward == []


def test_there_is_no_circle():
    graphlib.TopologicalSorter({module: own_imports_of(file) for module, file in MODULES.items()}).prepare()


def test_recipes_import_the_public_interface_alone():
    files = [*(CHECKOUT / "recipes").rglob("*.py"), *CHECKOUT.glob("examples/*/gpubuild_*/**/*.py")]
    for file in files:
        assert own_imports_of(file) <= {
            "gpubuild.probes.protocol" if "probes" in file.parts else "gpubuild.recipe"
        }, file
    assert len(files) > 30


def test_install_knows_no_plan_and_explain_no_recipe():
    for layer, unknown in (("install", {"plan", "recipe", "registry"}), ("explain", {"recipe", "registry"})):
        files = [file for module, file in MODULES.items() if layer_of(module) == layer]
        assert {layer_of(name) for file in files for name in own_imports_of(file)} & unknown == set()


def test_the_command_line_reaches_the_engine_through_the_api():
    files = [file for module, file in MODULES.items() if layer_of(module) == "cli"]
    reached = {layer_of(name) for file in files for name in own_imports_of(file)}
    assert reached <= {"cli", "api", "registry", "recipe", "platforms", "core", "__init__"}


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        (r"\b(import|from) (click|rich)\b|\bprint\(|signal\.signal\(", {"cli", "__main__"}),
        (r"sys\.platform|os\.name\b|\bfcntl\b|/proc\b|\.so\b|-Wl,|\"-f[a-z]+-", {"platforms", "probes"}),
        (r"subprocess\.(Popen\(|run|call|check)", {"runtime"}),
    ],
)
def test_only_its_owners_know(pattern, owners):
    knowing = {layer_of(module) for module, file in MODULES.items() if re.search(pattern, file.read_text())}
    assert knowing and knowing <= owners


def test_every_finding_code_is_in_the_catalogue():
    engine = "".join(file.read_text() for file in MODULES.values())
    recipes = "".join(file.read_text() for file in (CHECKOUT / "recipes").rglob("*.py"))
    as_string = r'(?:Finding|(?:Gpubuild|Usage|Unsupported|Build)Error|Objection|known)\(\s*"([a-z-]+)",'
    assert re.findall(as_string, engine) == []
    assert set(re.findall(r"\bCode\.([A-Z_]+)", engine)) == set(Code.__members__)
    documented = re.findall(r"(?m)^\| `([a-z-]+)` \|", (CHECKOUT / "docs/findings.md").read_text())
    assert set(re.findall(as_string, recipes)) - set(documented) == set()
