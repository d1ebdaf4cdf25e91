"""All that differs between operating systems, compilers and binary formats."""

import sys

from gpubuild.platforms.base import Platform
from gpubuild.platforms.linux import Linux
from gpubuild.platforms.windows import Windows

host: Platform = {"linux": Linux, "win32": Windows}.get(sys.platform, Platform)()
