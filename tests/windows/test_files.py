"""Where the cache is on Windows, and files that another program has open."""

import pytest

from support.environments import write_tree

pytestmark = [pytest.mark.slow, pytest.mark.extended]

# Python opens files without FILE_SHARE_DELETE, as a virus scanner may.
WHILE_HELD = """
import pathlib, sys, threading
from gpubuild.core import fs
from gpubuild.platforms import host
file = pathlib.Path(sys.argv[1], "held")
threading.Timer(5, file.open().close).start()
fs.remove(file) if sys.argv[2] == "remove" else host.rename(file, file.with_name("moved"))
"""


def test_the_default_cache_is_outside_appdata(windows):
    code = (
        "import os, pathlib; from gpubuild.runtime.cache import Cache; del os.environ['GPUBUILD_CACHE_DIR']; "
        "print(Cache.locate().root.relative_to(pathlib.Path.home()).as_posix())"
    )
    assert windows.run(windows.tool, "-c", code).stdout.strip() == ".cache/gpubuild"


@pytest.mark.parametrize("action", ["remove", "rename"])
def test_a_file_that_is_open_for_five_seconds_is_waited_for(windows, folder, action):
    write_tree(folder, {"held": ""})
    windows.run(windows.tool, "-c", WHILE_HELD, folder, action)
    assert not (folder / "held").exists()
