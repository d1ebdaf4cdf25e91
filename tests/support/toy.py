"""A toy recipe in a plug-in of its own, and a toy project for it to build."""

from support.environments import write_tree

RECIPES = """
from dataclasses import dataclass
from gpubuild.recipe import Needs, Options, Recipe, Release, option

@dataclass(frozen=True)
class ToyOptions(Options):
    colour: str = option("red", sticky=True, help="Its colour.")

class Toy(Recipe):
    "Build a toy."
    name, modules, options = "toy", ("toy",), ToyOptions
    releases = (Release("1", "0" * 64),)
    build_requires = ()

    def configure(self, ctx):
        return {"toy.py": f"COLOUR = {ctx.options.colour!r}"}

class Box(Recipe):
    name, modules, needs = "box", ("box",), (Needs("toy"),)
    releases = (Release("1", "0" * 64),)
    build_requires = ()
"""
# Its own build backend, so that nothing has to be downloaded.
BACKEND = """
import os, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    files = {
        NAME + ".py": open(NAME + ".py").read(),
        NAME + "-1.dist-info/METADATA": open("PKG-INFO").read(),
        NAME + "-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    }
    record = NAME + "-1.dist-info/RECORD"
    files[record] = "".join(f"{name},,\\n" for name in [*files, record])
    with zipfile.ZipFile(os.path.join(folder, NAME + "-1-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return NAME + "-1-py3-none-any.whl"
"""


def plug_in(folder, source=RECIPES, package="toy_recipes", **entry_points):
    """A folder for sys.path, laid out as an installer would."""
    classes = entry_points or {"toy": "Toy", "box": "Box"}
    lines = "".join(f"{name} = {package}:{value}\n" for name, value in classes.items())
    files = {
        f"{package}/__init__.py": source,
        f"{package}-1.dist-info/METADATA": f"Name: {package}\nVersion: 1\n",
        f"{package}-1.dist-info/entry_points.txt": f"[gpubuild.recipes]\n{lines}",
    }
    return write_tree(folder, files)


def project(folder, name, code=""):
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": f"NAME = {name!r}\n{BACKEND}",
        "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}.py": code,
    }
    return write_tree(folder / name, files)
