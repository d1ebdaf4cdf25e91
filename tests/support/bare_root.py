"""A real Debian 13 with Python, and no compiler, toolkit or gpubuild."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.commands import attempt, sh

_NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs")
_NETWORK_VARIABLES = re.compile(r"(?i).*_proxy|SSL_CERT_.*|PIP_(CERT|INDEX_URL)|UV_(DEFAULT_INDEX|INDEX_URL)")


@dataclass(frozen=True)
class BareRoot:
    root: Path
    # The one folder that it may write to, under the same name inside and out. It is the home folder too.
    shared: Path

    def attempt(self, *command, env=None, cwd=None):
        variables = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}
        variables |= {"PATH": "/usr/bin:/bin", "HOME": self.shared, **(env or {})}
        return attempt(
            *("bwrap", "--ro-bind", self.root, "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *(word for path in _NETWORK_FILES for word in ("--ro-bind-try", path, path)),
            *("--bind", self.shared, self.shared, "--chdir", cwd or self.shared, "--clearenv"),
            *(word for name, value in variables.items() for word in ("--setenv", name, value)),
            *command,
        )

    def sh(self, *command, **options):
        result = self.attempt(*command, **options)
        assert result.status == 0, result
        return result.stdout.strip()


def make_debian(folder):
    if os.geteuid() != 0 or not (shutil.which("debootstrap") and shutil.which("bwrap")):
        pytest.skip("needs root, debootstrap and bwrap")
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        sh(
            "debootstrap",
            "--variant=minbase",
            "--include=python3-venv,ca-certificates",
            "trixie",
            folder,
        )
        (folder / "etc/hosts").touch()
        (folder / "complete").touch()
    return folder
