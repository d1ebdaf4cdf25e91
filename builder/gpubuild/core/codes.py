"""The catalogue of finding codes. Programs rely on these codes, so a released code never changes.

docs/findings.md is generated from this file, from each recipe's `finding_codes`, and from the rules.toml
files, which add the codes that only `explain` and `doctor` report.
"""

from __future__ import annotations

from enum import Enum


class Code(str, Enum):
    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Code:
        code = str.__new__(cls, value)
        code._value_, code.meaning = value, meaning
        return code

    def __str__(self) -> str:
        return str(self.value)

    BACKUP_NEEDS_ROOT = "backup-needs-root", "An old backup contains files that this user cannot delete"
    BAD_ARCHIVE = "bad-archive", "An archive is damaged, or has unsafe paths"
    BAD_CONFIGURATION = "bad-configuration", "A configuration file or project file is not valid"
    BAD_SETTING = "bad-setting", "A value given with `--set` or `-D` is not valid"
    BAD_USAGE = "bad-usage", "An option or its value is not valid"
    BUILD_FAILED = "build-failed", "The package did not compile"
    BUILD_TOOLS_MISSING = (
        "build-tools-missing",
        "`--no-build-isolation` was given, and a build tool is missing from the environment",
    )
    BUILT_EARLIER = (
        "built-earlier",
        "The installed package works and was kept, although a new build would be slightly different",
    )
    BUILT_FIRST = "built-first", "The requested package needs another package, which is built first"
    CACHE_NOT_WRITABLE = "cache-not-writable", "gpubuild cannot write to its cache folder"
    CHANGE_ABANDONED = (
        "change-abandoned",
        "An interrupted change could not be undone, so the new build is installed over it",
    )
    CHECK_FAILED = "check-failed", "A check of an installed package failed"
    COMMAND_NOT_FOUND = "command-not-found", "The command given to `gpubuild run` cannot be started"
    CONDA_CONSTRAINTS_GONE = (
        "conda-constraints-gone",
        "gpubuild could not pin the package's dependencies, so conda may change them",
    )
    CONDA_DEPENDENTS = "conda-dependents", "A conda package depends on the package that was replaced"
    CONDA_PINNED = (
        "conda-pinned",
        "gpubuild added conda pins, so that conda does not replace or break the build",
    )
    CONDA_UNLINK_SCRIPT = (
        "conda-unlink-script",
        "conda's copy of the package runs a script when it is removed, which gpubuild could not undo",
    )
    CONFLICTING_COPY = "conflicting-copy", "The environment contains more than one copy of the package"
    CONSTRAINT_CONFLICT = (
        "constraint-conflict",
        "The request conflicts with the versions that the project pins",
    )
    CUDA_VERSION_MISMATCH = "cuda-version-mismatch", "The toolkit is not the CUDA version that was requested"
    DEPENDENCIES_KEPT = "dependencies-kept", "A rollback kept dependencies that other packages need"
    DEPENDENTS_BROKEN = "dependents-broken", "Other installed packages need the package that is being removed"
    DISK_FULL = "disk-full", "The disk is full"
    DOWNLOAD_FAILED = "download-failed", "A file could not be downloaded, or is not available offline"
    DRIVER_CHANGED = "driver-changed", "The NVIDIA driver has changed since the package was built"
    ENVIRONMENT_AMBIGUOUS = (
        "environment-ambiguous",
        "Two environments are active, so it is not clear which one to use",
    )
    ENVIRONMENT_FROZEN = "environment-frozen", "The conda environment is marked as frozen"
    ENVIRONMENT_KEPT = (
        "environment-kept",
        "The command failed, and the environment that it created was not removed",
    )
    ENVIRONMENT_NOT_WRITABLE = "environment-not-writable", "This user cannot change the environment"
    EXTERNALLY_MANAGED = "externally-managed", "The operating system manages this Python (PEP 668)"
    FILES_CHANGED = (
        "files-changed",
        "Installed files, or their backups, have changed since gpubuild wrote them",
    )
    FILES_IN_USE = "files-in-use", "A running program has loaded files that must be replaced"
    FILES_SET_ASIDE = "files-set-aside", "A forced rollback moved changed files to another folder"
    FIND_LINKS_MISSING = "find-links-missing", "A `--find-links` folder does not exist"
    FOLDER_NOT_EMPTY = "folder-not-empty", "The folder for `--create` is not empty"
    GLOBAL_PYTHON = "global-python", "No environment was found, so the target is a global Python"
    HASH_MISMATCH = "hash-mismatch", "A file does not have the expected hash"
    INTERNAL_ERROR = "internal-error", "gpubuild failed because of a bug in gpubuild itself"
    INTERRUPTED = "interrupted", "The command was interrupted"
    JOURNAL_DAMAGED = "journal-damaged", "The record of a change is damaged, so the change cannot be undone"
    JOURNAL_TOO_NEW = "journal-too-new", "A newer version of gpubuild has changed the environment"
    KNOWN_DEFECTS = "known-defects", "The installed package has known bugs that a new build fixes"
    LOCK_OUT_OF_DATE = "lock-out-of-date", "The project's lock file does not match its pyproject.toml"
    LOG_EMPTY = "log-empty", "The log given to `explain` is empty"
    LOG_TOO_LARGE = "log-too-large", "The log given to `explain` is too large"
    LOG_UNREADABLE = "log-unreadable", "The log given to `explain` cannot be read"
    NO_DRIVER_TO_FOLLOW = (
        "no-driver-to-follow",
        "No NVIDIA driver was found, so the CUDA version could not be matched to a driver",
    )
    NO_SCRATCH_FOLDER = "no-scratch-folder", "No temporary folder can be used for the build"
    NO_TEST_RAN = "no-test-ran", "`--require-gpu` was given, and no test ran on a GPU"
    NOT_VERIFIED = "not-verified", "The build is not verified, because it cannot be loaded on this machine"
    NOTHING_TO_ROLL_BACK = "nothing-to-roll-back", "There is no change to undo"
    OPTION_IGNORED = "option-ignored", "An option has no effect in this command"
    OTHER_COPY = "other-copy", "There is another copy of the package, which Python does not import"
    OTHER_COPY_WINS = "other-copy-wins", "Python imports another copy of the package instead of this one"
    OVERLAPPING_DISTRIBUTION = (
        "overlapping-distribution",
        "Another distribution has files in the package's folder",
    )
    OWNED_BY_SYSTEM = "owned-by-system", "A file belongs to a package of the operating system"
    PACKAGE_CRASHES = "package-crashes", "The installed package crashes"
    PACKAGE_HANGS = "package-hangs", "The installed package hangs"
    PATCH_FAILED = "patch-failed", "A patch cannot be applied to the package's release"
    PATCH_SKIPPED = (
        "patch-skipped",
        "A patch was skipped because it cannot be applied to the code given with `--source`",
    )
    PATH_TOO_LONG = "path-too-long", "A path is too long for the system"
    PIXI_MAY_UNDO = "pixi-may-undo", "pixi may replace the build with its own copy of the package"
    PIN_OVERRIDDEN = "pin-overridden", "`--version` or `--source` overrides a line of the project's files"
    PLATFORM_UNSUPPORTED = "platform-unsupported", "The package cannot be built for this system"
    PORTABLE_WHEEL = "portable-wheel", "The installed package is a portable wheel, and was kept"
    PROJECT_LINE_SKIPPED = (
        "project-line-skipped",
        "gpubuild ignored one of the project's files, or a line in one",
    )
    PYTHON_CHANGED = "python-changed", "The environment's Python has changed since the package was built"
    PYTHON_NOT_FOUND = "python-not-found", "No target Python was found"
    PYTHON_UNSUPPORTED = "python-unsupported", "The package does not support this Python"
    PYTHON_UNUSABLE = "python-unusable", "The target Python does not run"
    REQUIREMENTS_NOT_INSTALLED = (
        "requirements-not-installed",
        "`sync --create` could not install some of the project's requirements",
    )
    RECIPE_BROKEN = "recipe-broken", "A plug-in's recipe cannot be used"
    RELEASE_CHANGED = (
        "release-changed",
        "The installed release of the package is replaced by a different release",
    )
    RESTART_KERNEL = "restart-kernel", "The notebook's kernel may still have the old package loaded"
    RESTORED_COPY_INCOMPLETE = (
        "restored-copy-incomplete",
        "A rollback restored a copy whose dependencies have changed",
    )
    RIVAL_WHEELS = "rival-wheels", "The output folder contains wheels for different CUDA versions or options"
    SOURCE_NOT_FOUND = "source-not-found", "`--source` does not exist, or is not the package's source"
    STUB_ON_RUNTIME_PATH = (
        "stub-on-runtime-path",
        "The build could load a stub library instead of the real driver",
    )
    SUITE_NOT_RUN = "suite-not-run", "The package's own test suite could not be run"
    SYSTEM_ERROR = "system-error", "The operating system refused an operation"
    TESTED_ON_CPU = "tested-on-cpu", "The tests ran on a CPU device"
    TESTS_FAILED = "tests-failed", "Tests of the installed package failed"
    TOOLKIT_AHEAD_OF_DRIVER = (
        "toolkit-ahead-of-driver",
        "The CUDA toolkit has a newer minor version than the driver",
    )
    TOOLKIT_CHANGED = (
        "toolkit-changed",
        "The CUDA toolkit that the package was built with has changed or is missing",
    )
    TOOLKIT_PART_MISSING = (
        "toolkit-part-missing",
        "A part of the CUDA toolkit is not available, so the package was built without it",
    )
    TOOLKIT_UNOBTAINABLE = (
        "toolkit-unobtainable",
        "No matching CUDA toolkit is installed, and none can be downloaded",
    )
    UNFINISHED_CHANGE = "unfinished-change", "A change was interrupted, and needs a rollback"
    UNINSTALLED = "uninstalled", "Another tool has removed the package that gpubuild installed"
    UNKNOWN_PACKAGE = "unknown-package", "gpubuild has no recipe for the requested package"
    UNKNOWN_VERSION = "unknown-version", "gpubuild cannot build the requested release"
    UNRECOGNISED = "unrecognised", "`explain` found no known error in the log"
    UV_PROJECT_INCOMPLETE = (
        "uv-project-incomplete",
        "Some of the uv project's other packages are not installed",
    )
    UV_PROJECT_WILL_UNDO = "uv-project-will-undo", "`uv sync` would replace or remove the build"
    VERIFICATION_FAILED = "verification-failed", "The new build failed a verification check"
    VARIABLE_KEPT = (
        "variable-kept",
        "An environment variable that you set differs from the toolkit's value, and was not changed",
    )
    WHEEL_NOT_PORTABLE = (
        "wheel-not-portable",
        "These options need something that a portable wheel cannot provide",
    )

    # The meanings of these codes are in the rules.toml files.
    CUDA_HEADERS_MISSING = "cuda-headers-missing"
    CUDA_LINK_LIB_MISSING = "cuda-link-lib-missing"
    DRIVER_INIT_FAILED = "driver-init-failed"
    DRIVER_LIBRARY_MISSING = "driver-library-missing"
    DRIVER_OLDER_THAN_HEADERS = "driver-older-than-headers"
    GLIBC_TOO_NEW = "glibc-too-new"
    GPU_ARCH_UNSUPPORTED = "gpu-arch-unsupported"
    HOST_COMPILER_MISSING = "host-compiler-missing"
    HOST_COMPILER_TOO_NEW = "host-compiler-too-new"
    NO_GPU_VISIBLE = "no-gpu-visible"
    NOT_INSTALLED_IN_THIS_ENV = "not-installed-in-this-env"
    NUMPY_MISMATCH = "numpy-mismatch"
    ONLY_A_WRAPPER = "only-a-wrapper"
    OUT_OF_MEMORY = "out-of-memory"
    PYTHON_DEPS_INCOMPATIBLE = "python-deps-incompatible"
    PYTHON_HEADERS_MISSING = "python-headers-missing"
    SOURCE_DIR_SHADOWS_INSTALL = "source-dir-shadows-install"
