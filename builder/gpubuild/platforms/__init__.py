"""Everything that differs between operating systems, compilers and binary formats."""

import sys

from gpubuild.platforms.base import Platform

host: Platform
if sys.platform == "win32":
    from gpubuild.platforms.windows import Windows

    host = Windows()
else:
    from gpubuild.platforms.linux import Linux

    host = Linux() if sys.platform == "linux" else Platform()
