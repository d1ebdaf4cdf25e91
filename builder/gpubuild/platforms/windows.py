"""Windows."""

from __future__ import annotations

import subprocess
from pathlib import Path

from gpubuild.platforms.base import Platform


class Windows(Platform):
    end_of_input = "Ctrl-Z and Enter"
    native_compiler = "cl.exe"

    def path_of_url(self, url: str) -> Path:
        from urllib.request import url2pathname

        return Path(url2pathname(url.removeprefix("file:")))

    def kill_family(self, child: subprocess.Popen[bytes]) -> None:
        child.kill()
