"""Code that is specific to an operating system, a compiler or a binary format."""

import sys

from gpubuild.platforms.base import Platform

host: Platform
if sys.platform == "win32":
    from gpubuild.platforms.windows import Windows

    host = Windows()
else:
    from gpubuild.platforms.linux import Linux

    host = Linux() if sys.platform == "linux" else Platform()
