"""Windows."""

from __future__ import annotations

import subprocess

from gpubuild.platforms.base import Platform


class Windows(Platform):
    end_of_input = "Ctrl-Z and Enter"
    native_compiler = "cl.exe"

    def kill_family(self, child: subprocess.Popen[bytes]) -> None:
        child.kill()
