"""libgpuarray's releases: upstream's tarballs, and conda-forge's packages."""

from __future__ import annotations

from collections.abc import Mapping

from gpubuild.recipe import Release, When

SOURCE, CONDA = When(uses_conda=False), When(uses_conda=True)


def _tarball(version: str, python: str, sha256: str) -> Release:
    # Use the uploaded tarball, because the checksum of an archive that GitHub generates on demand can change.
    url = f"https://github.com/Theano/libgpuarray/releases/download/v{version}/libgpuarray-{version}.tar.gz"
    return Release(version, sha256, python, url=url, when=SOURCE)


def _packages(version: str, python: str, files: Mapping[str, str]) -> Release:
    paths = tuple((f"linux-64/{name}.tar.bz2", sha256) for name, sha256 in files.items())
    return Release(version, paths[0][1], python, conda_files=paths, when=CONDA)


TARBALLS = (
    _tarball("0.7.6", ">=3.7,<3.15", "887b6433a30282cb002117da89b05812c770fd9469f93950ff3866ddd02bfc64"),
    _tarball("0.7.5", ">=3.7,<3.13", "d802299cd97bc1831416e64e23a7711cff4895348f45acba345840c4de461bb8"),
)
# The bindings are compiled again, so a package is not limited to the Python in its name. Only the C code of
# 0.7.6 is patched for newer Pythons and for NumPy 2.
PACKAGES = (
    _packages(
        "0.7.6",
        ">=3.7,<3.15",
        {
            "libgpuarray-0.7.6-h7f98852_1003": "ff5204660a8e26e59c3d29bb3a4a98d8e86e633023fafe692abb8738a45948d0",  # noqa: E501
            "pygpu-0.7.6-py39hce5d2b2_1003": "98980316f8aef8b82165a2b3370c8af96b941071d54ab4c5b897eda047f394b8",  # noqa: E501
        },
    ),
    _packages(
        "0.7.5",
        "==3.8.*",
        {
            "libgpuarray-0.7.5-0": "d73a4896ac561a9bded03fc06907aa70af0ceb18ff9465b80ef76aafa9e24ad6",
            "pygpu-0.7.5-py36_0": "80e8e80438b4d5ef3183be2ce897986bab21f1b33540ea5b4d0835fe4ab998c5",
        },
    ),
)
