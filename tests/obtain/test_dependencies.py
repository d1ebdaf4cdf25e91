import ast
import sys
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.configfiles import read_toml
from support import CHECKOUT


def test_every_library_that_gpubuild_imports_is_declared():
    declared = read_toml(CHECKOUT / "pyproject.toml")["project"]["dependencies"]
    declared = {canonicalize_name(Requirement(text).name) for text in declared}
    imported = set()
    for file in (CHECKOUT / "builder").rglob("*.py"):
        # Probes run in other environments, with what gpubuild fetches for them.
        if "probes" not in file.parts:
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    imported.update(alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    libraries = imported - {*sys.stdlib_module_names, "tomllib", "gpubuild"}
    assert {canonicalize_name(providers.get(name, [name])[0]) for name in libraries} <= declared
