"""Linux support. File locks use the same system calls as uv, mamba and earlier releases of gpubuild."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import platform
import re
import signal
import subprocess
from pathlib import Path

from gpubuild.core.fs import read_text
from gpubuild.platforms.base import Platform, Resources
from gpubuild.platforms.cgroups import read_resources
from gpubuild.platforms.system import System

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
# The system call's number, for C libraries that are too old to have a renameat2 function.
_RENAMEAT2_NUMBER = {"x86_64": 316, "aarch64": 276}
_NO_EXCHANGE = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EXDEV, errno.EPERM)


class Linux(Platform):
    can_build = True

    def system(self) -> System:
        return System(
            "linux",
            platform.machine(),
            " ".join(platform.libc_ver()),
            is_jetson=os.path.exists("/etc/nv_tegra_release"),
            is_wsl="WSL_DISTRO_NAME" in os.environ or "microsoft" in platform.release().lower(),
        )

    def resources(self) -> Resources:
        return read_resources()

    def boot_id(self) -> str:
        return read_text(Path("/proc/sys/kernel/random/boot_id"))

    def device_nodes(self) -> list[str]:
        return sorted(glob.glob("/dev/nvidia*"))

    def kill_process_tree(self, child: subprocess.Popen[bytes]) -> None:
        super().kill_process_tree(child)
        # Ninja puts each compiler in its own process group, but they all keep the child's session id.
        killed: set[int] = set()
        while members := _session_members(child.pid) - killed:
            for pid in members:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            killed |= members

    def lock(self, descriptor: int, *, shared: bool = False) -> None:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def lock_byte(self, descriptor: int, offset: int) -> None:
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)

    def exchange(self, one: Path, other: Path) -> bool:
        import ctypes

        libc = ctypes.CDLL(None, use_errno=True)
        arguments = (_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other), _RENAME_EXCHANGE)
        if hasattr(libc, "renameat2"):
            status = libc.renameat2(*arguments)
        elif number := _RENAMEAT2_NUMBER.get(platform.machine()):
            status = libc.syscall(number, *arguments)
        else:
            return False
        if status != 0 and (error := ctypes.get_errno()) not in _NO_EXCHANGE:
            raise OSError(error, os.strerror(error), str(other))
        return bool(status == 0)

    def mount_of(self, folder: Path) -> object:
        """Return the folder's device number and mount id.

        The mount id is needed because a rename fails between two mounts, even if both have the same device.
        """
        descriptor = os.open(folder, os.O_PATH)
        try:
            details = read_text(Path(f"/proc/self/fdinfo/{descriptor}"))
            return os.fstat(descriptor).st_dev, re.findall(r"mnt_id:\s*([0-9]+)", details)
        finally:
            os.close(descriptor)

    def is_read_only(self, folder: Path) -> bool:
        return bool(os.statvfs(folder).f_flag & os.ST_RDONLY)

    def lets_programs_run(self, folder: Path) -> bool:
        return not os.statvfs(folder).f_flag & os.ST_NOEXEC

    def user_id(self) -> int:
        return os.getuid()


def _session_members(sid: int) -> set[int]:
    members = set()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) == sid:
                members.add(int(entry.name))
    return members
