"""Reports the version, platform and paths of the Python interpreter that runs this script."""

from __future__ import annotations

import importlib.machinery
import os
import site
import sys
import sysconfig

from gpubuild.probes.protocol import emit

if __name__ == "__main__":
    emit(
        executable=sys.executable,
        version=list(sys.version_info[:3]),
        implementation=sys.implementation.name,
        platform=sysconfig.get_platform(),
        prefix=sys.prefix,
        # Old virtualenv releases set only real_prefix.
        base_prefix=getattr(sys, "real_prefix", sys.base_prefix),
        paths=sysconfig.get_paths(),
        include=sysconfig.get_config_var("INCLUDEPY"),
        # Before Python 3.8, sysconfig has only ".pyd" on Windows.
        extension_suffix=importlib.machinery.EXTENSION_SUFFIXES[0],
        free_threaded=bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        sys_path=[os.path.abspath(entry) for entry in sys.path],
        user_site=site.getusersitepackages() if site.ENABLE_USER_SITE else None,
    )
