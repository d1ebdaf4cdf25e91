"""The catalogue of finding codes. Programs rely on these codes, so a released one never changes.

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

    BACKUP_NEEDS_ROOT = "backup-needs-root", "An old backup holds files that this user cannot delete"
    BAD_ARCHIVE = "bad-archive", "An archive is damaged, or has unsafe paths"
    BAD_CONFIGURATION = "bad-configuration", "A configuration or project file cannot be understood"
    BAD_SETTING = "bad-setting", "A value given with `--set` or `-D` is not valid"
    BAD_USAGE = "bad-usage", "An option or its value is not valid"
    BUILD_FAILED = "build-failed", "The package did not compile"
    BUILD_TOOLS_MISSING = (
        "build-tools-missing",
        "With `--no-build-isolation`, the environment lacks a build tool",
    )
    BUILT_EARLIER = (
        "built-earlier",
        "The installed package works and was kept, although a new build would differ in detail",
    )
    BUILT_FIRST = "built-first", "A package that this one needs is built first"
    CACHE_NOT_WRITABLE = "cache-not-writable", "The cache folder cannot be written"
    CHANGE_ABANDONED = "change-abandoned", "An interrupted change could not be undone, and was built over"
    CHECK_FAILED = "check-failed", "A check of an installed package failed"
    COMMAND_NOT_FOUND = "command-not-found", "The command that `run` was given cannot be started"
    CONDA_CONSTRAINTS_GONE = "conda-constraints-gone", "conda's pins could not be written"
    CONDA_DEPENDENTS = "conda-dependents", "A conda package depends on the package that was replaced"
    CONDA_PINNED = "conda-pinned", "Pins were added so that conda leaves the build alone"
    CONDA_UNLINK_SCRIPT = (
        "conda-unlink-script",
        "conda's copy runs a script when it is removed, which could not be undone",
    )
    CONFLICTING_COPY = "conflicting-copy", "The environment holds more than one copy of the package"
    CONSTRAINT_CONFLICT = "constraint-conflict", "The project's pins rule out what was requested"
    CUDA_VERSION_MISMATCH = "cuda-version-mismatch", "The toolkit is not the CUDA version that was requested"
    DEPENDENCIES_KEPT = "dependencies-kept", "A rollback kept dependencies that other packages need"
    DEPENDENTS_BROKEN = "dependents-broken", "Other packages need the package that is removed"
    DISK_FULL = "disk-full", "The disk is full"
    DOWNLOAD_FAILED = "download-failed", "A file could not be downloaded, or is not available offline"
    DRIVER_CHANGED = "driver-changed", "The driver is not the one that was there at the build"
    ENVIRONMENT_AMBIGUOUS = "environment-ambiguous", "Two environments are active"
    ENVIRONMENT_FROZEN = "environment-frozen", "The conda environment is marked as frozen"
    ENVIRONMENT_KEPT = "environment-kept", "A failed command did not remove its new environment"
    ENVIRONMENT_NOT_WRITABLE = "environment-not-writable", "This user cannot change the environment"
    EXTERNALLY_MANAGED = "externally-managed", "The operating system manages this Python (PEP 668)"
    FILES_CHANGED = "files-changed", "Files of an install or of its backup have changed"
    FILES_IN_USE = "files-in-use", "A running program has loaded files that must be replaced"
    FILES_SET_ASIDE = "files-set-aside", "A forced rollback moved changed files to another folder"
    FIND_LINKS_MISSING = "find-links-missing", "A `--find-links` folder does not exist"
    FOLDER_NOT_EMPTY = "folder-not-empty", "The folder for `--create` is not empty"
    GLOBAL_PYTHON = "global-python", "No environment was found, so the target is a global Python"
    HASH_MISMATCH = "hash-mismatch", "A file does not have the expected hash"
    INTERNAL_ERROR = "internal-error", "gpubuild itself failed"
    INTERRUPTED = "interrupted", "The command was interrupted"
    JOURNAL_DAMAGED = "journal-damaged", "The record of a change is damaged, so the change cannot be undone"
    JOURNAL_TOO_NEW = "journal-too-new", "A newer gpubuild has changed the environment"
    KNOWN_DEFECTS = "known-defects", "The install has defects that a new build fixes"
    LOCK_OUT_OF_DATE = "lock-out-of-date", "The project's lock file does not match its pyproject.toml"
    LOG_EMPTY = "log-empty", "The log given to `explain` is empty"
    LOG_TOO_LARGE = "log-too-large", "The log given to `explain` is too large"
    LOG_UNREADABLE = "log-unreadable", "The log given to `explain` cannot be read"
    NO_DRIVER_TO_FOLLOW = (
        "no-driver-to-follow",
        "There is no driver, so the CUDA version was chosen without one",
    )
    NO_SCRATCH_FOLDER = "no-scratch-folder", "No temporary folder can be used for the build"
    NO_TEST_RAN = "no-test-ran", "`--require-gpu` was given, and no test ran on a GPU"
    NOT_VERIFIED = "not-verified", "The build could not be loaded on this machine"
    NOTHING_TO_ROLL_BACK = "nothing-to-roll-back", "There is no change to undo"
    OPTION_IGNORED = "option-ignored", "An option has no effect in this command"
    OTHER_COPY = "other-copy", "There is another copy of the package, which Python does not import"
    OTHER_COPY_WINS = "other-copy-wins", "Python imports another copy of the package"
    OVERLAPPING_DISTRIBUTION = (
        "overlapping-distribution",
        "Another distribution has files in the package's folder",
    )
    OWNED_BY_SYSTEM = "owned-by-system", "A file belongs to a package of the operating system"
    PACKAGE_CRASHES = "package-crashes", "The installed package crashes"
    PACKAGE_HANGS = "package-hangs", "The installed package hangs"
    PATCH_FAILED = "patch-failed", "A patch does not apply to a pinned release"
    PATCH_SKIPPED = "patch-skipped", "A patch does not apply to the `--source` that was given"
    PATH_TOO_LONG = "path-too-long", "A path is too long for the system"
    PIXI_MAY_UNDO = "pixi-may-undo", "pixi may put its own copy back"
    PIN_OVERRIDDEN = "pin-overridden", "`--version` or `--source` overrides a line of the project's files"
    PLATFORM_UNSUPPORTED = "platform-unsupported", "The package cannot be built for this system"
    PORTABLE_WHEEL = "portable-wheel", "The installed package is a portable wheel, and was kept"
    PROJECT_LINE_SKIPPED = "project-line-skipped", "A line or a file of the project was not followed"
    PYTHON_CHANGED = "python-changed", "The environment's Python is not the one of the build"
    PYTHON_NOT_FOUND = "python-not-found", "No target Python was found"
    PYTHON_UNSUPPORTED = "python-unsupported", "The package does not support this Python"
    PYTHON_UNUSABLE = "python-unusable", "The target Python does not run"
    REQUIREMENTS_NOT_INSTALLED = (
        "requirements-not-installed",
        "`sync --create` could not install some of the project's requirements",
    )
    RECIPE_BROKEN = "recipe-broken", "A plug-in's recipe cannot be used"
    RELEASE_CHANGED = "release-changed", "Another release of the package replaces the installed one"
    RESTART_KERNEL = "restart-kernel", "The notebook's kernel may still hold the old package"
    RESTORED_COPY_INCOMPLETE = (
        "restored-copy-incomplete",
        "A rollback restored a copy whose dependencies have changed",
    )
    RIVAL_WHEELS = "rival-wheels", "The output folder holds wheels for different CUDA versions or options"
    SOURCE_NOT_FOUND = "source-not-found", "`--source` does not exist, or is not the package's source"
    STUB_ON_RUNTIME_PATH = "stub-on-runtime-path", "The build could load a stub in place of the driver"
    SUITE_NOT_RUN = "suite-not-run", "Upstream's test suite could not be run"
    SYSTEM_ERROR = "system-error", "The operating system refused an operation"
    TESTED_ON_CPU = "tested-on-cpu", "The tests ran on a CPU device"
    TESTS_FAILED = "tests-failed", "Tests of the installed package failed"
    TOOLKIT_AHEAD_OF_DRIVER = (
        "toolkit-ahead-of-driver",
        "The toolkit is a later minor version than the driver",
    )
    TOOLKIT_CHANGED = "toolkit-changed", "The build's CUDA toolkit has changed or is gone"
    TOOLKIT_PART_MISSING = (
        "toolkit-part-missing",
        "A part of CUDA is not available, and the build went on without it",
    )
    TOOLKIT_UNOBTAINABLE = (
        "toolkit-unobtainable",
        "No matching CUDA toolkit is installed, and none can be downloaded",
    )
    UNFINISHED_CHANGE = "unfinished-change", "A change was interrupted, and needs a rollback"
    UNINSTALLED = "uninstalled", "Another tool has removed the package that gpubuild installed"
    UNKNOWN_PACKAGE = "unknown-package", "gpubuild has no recipe of that name"
    UNKNOWN_VERSION = "unknown-version", "gpubuild does not build that release"
    UNRECOGNISED = "unrecognised", "`explain` found no known error in the log"
    UV_PROJECT_INCOMPLETE = "uv-project-incomplete", "The uv project's other packages are not all installed"
    UV_PROJECT_WILL_UNDO = "uv-project-will-undo", "`uv sync` would replace or remove the build"
    VERIFICATION_FAILED = "verification-failed", "The new build fails a check"
    VARIABLE_KEPT = "variable-kept", "A variable that you set differs from the toolkit's, and is kept"
    WHEEL_NOT_PORTABLE = (
        "wheel-not-portable",
        "These options need something that a portable wheel cannot provide",
    )

    # A rules.toml file describes each of these.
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
