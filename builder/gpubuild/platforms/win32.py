"""Windows API functions that Python's standard library does not wrap."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import msvcrt
import subprocess
import sys
import weakref
import winreg
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

# This makes the type checker skip the file unless it is checking for Windows.
assert sys.platform == "win32"

_KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
_KERNEL.CreateFileW.restype = _KERNEL.CreateJobObjectW.restype = _KERNEL.OpenProcess.restype = c_void_p

_NO_HANDLE = c_void_p(-1).value
_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION, _USER_MAPPED_FILE = 5, 32, 33, 1224
_WRITE_DATA, _SHARE_ALL, _OPEN_EXISTING, _BACKUP_SEMANTICS = 0x2, 0x7, 3, 0x02000000
_FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
_JOB_ASSIGNMENT_ACCESS = 0x0101
_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000

_jobs: weakref.WeakKeyDictionary[subprocess.Popen[bytes], c_void_p] = weakref.WeakKeyDictionary()


class _Overlapped(ctypes.Structure):
    _fields_ = (("status", c_size_t * 2), ("offset", c_uint64), ("event", c_void_p))


class _Memory(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("load", c_uint32),
        ("total", c_uint64),
        ("free", c_uint64),
        ("others", c_uint64 * 5),
    )


class _JobLimits(ctypes.Structure):
    _fields_ = (("times", c_uint64 * 2), ("flags", c_uint32), ("others", c_uint64 * 15))


def lock(descriptor: int, offset: int, length: int, shared: bool) -> None:
    """Lock a byte range without waiting, in the same way as uv and mamba.

    The lock lasts until the file is closed or the process ends.
    """
    handle = c_void_p(msvcrt.get_osfhandle(descriptor))
    flags = _FAIL_IMMEDIATELY | (0 if shared else _EXCLUSIVE)
    if not _KERNEL.LockFileEx(handle, flags, 0, c_uint32(length), 0, byref(_Overlapped(offset=offset))):
        error = ctypes.get_last_error()
        raise BlockingIOError(errno.EAGAIN, "locked") if error == _LOCK_VIOLATION else ctypes.WinError(error)


def is_in_use(file: Path) -> bool:
    """Return whether a running process has loaded the file."""
    # Windows refuses to open a loaded file for writing.
    return _open_for_writing_error(file, 0) in (_SHARING_VIOLATION, _USER_MAPPED_FILE)


def may_add_to(folder: Path) -> bool:
    return _open_for_writing_error(folder, _BACKUP_SEMANTICS) != _ACCESS_DENIED


def put_in_job(child: subprocess.Popen[bytes]) -> None:
    """Put the child in a new job object, which also holds every process that the child starts.

    All of the job's processes end when gpubuild ends, even if gpubuild is killed.
    """
    job = _jobs[child] = c_void_p(_KERNEL.CreateJobObjectW(None, None))
    weakref.finalize(child, _KERNEL.CloseHandle, job)
    limits = _JobLimits(flags=_KILL_ON_CLOSE)
    _KERNEL.SetInformationJobObject(job, _EXTENDED_LIMITS, byref(limits), ctypes.sizeof(limits))
    process = c_void_p(_KERNEL.OpenProcess(_JOB_ASSIGNMENT_ACCESS, False, child.pid))
    _KERNEL.AssignProcessToJobObject(job, process)
    _KERNEL.CloseHandle(process)


def end_job(child: subprocess.Popen[bytes]) -> None:
    if job := _jobs.get(child):
        _KERNEL.TerminateJobObject(job, 1)


def free_memory() -> int:
    memory = _Memory(size=ctypes.sizeof(_Memory))
    _KERNEL.GlobalMemoryStatusEx(byref(memory))
    return int(memory.free)


def allows_long_paths() -> bool:
    name = r"SYSTEM\CurrentControlSet\Control\FileSystem"
    with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, name) as key:
        return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0] == 1)
    return False


def _open_for_writing_error(path: Path, flags: int) -> int:
    """Try to open the path for writing, and return the error number or 0. Nothing is written."""
    handle = _KERNEL.CreateFileW(str(path), _WRITE_DATA, _SHARE_ALL, None, _OPEN_EXISTING, flags, None)
    if handle == _NO_HANDLE:
        return ctypes.get_last_error()
    _KERNEL.CloseHandle(c_void_p(handle))
    return 0
