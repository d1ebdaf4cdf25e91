import io
import tarfile
import zipfile

import pytest

from gpubuild.core.errors import UnsupportedError
from gpubuild.obtain.archive import unpack


def tar_of(path, *members):
    with tarfile.open(path, "w:gz") as archive:
        for name, kind, link in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, link
            archive.addfile(info, io.BytesIO())
    return path


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", tarfile.REGTYPE, "")],
        [("top/../../escaped", tarfile.REGTYPE, "")],
        [("/escaped", tarfile.REGTYPE, "")],
        [("top/link", tarfile.SYMTYPE, "../..")],
        [("top/link", tarfile.SYMTYPE, "../.."), ("top/link/escaped", tarfile.REGTYPE, "")],
        [("top/link", tarfile.LNKTYPE, "../bad.tar.gz")],
        [("top/pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_nothing_is_written_outside_the_folder(tmp_path, members):
    with pytest.raises(UnsupportedError) as refusal:
        unpack(tar_of(tmp_path / "bad.tar.gz", *members), tmp_path / "out")
    assert refusal.value.finding.code == "bad-archive"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.tar.gz", "out"]


def test_an_absurd_size_is_refused_before_it_is_written(tmp_path):
    info = tarfile.TarInfo("top/huge")
    info.size = 5 << 30
    (tmp_path / "bomb.tar").write_bytes(info.tobuf() + bytes(1024))
    with pytest.raises(UnsupportedError) as refusal:
        unpack(tmp_path / "bomb.tar", tmp_path / "out")
    assert "more than 1 GiB" in refusal.value.finding.evidence and not (tmp_path / "out/top").exists()


@pytest.mark.parametrize("content", [b"", b"<html>404</html>", b"PK\3\4cut", b"\x1f\x8b\x08cut"])
def test_what_is_no_archive_is_named(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UnsupportedError, match="not a valid tar or zip archive"):
        unpack(tmp_path / "file", tmp_path / "out")


def test_the_top_folder_is_discovered(tmp_path):
    with zipfile.ZipFile(tmp_path / "good.zip", "w") as archive:
        archive.writestr("any-name/setup.py", "text")
    assert (unpack(tmp_path / "good.zip", tmp_path / "out") / "setup.py").read_text() == "text"


@pytest.mark.parametrize(("leads_to", "is_safe"), [("setup.py", True), ("../../outside", False)])
def test_a_zips_links_and_programs_are_restored_if_they_stay_inside(tmp_path, leads_to, is_safe):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        for name, mode, content in (("setup.py", 0o100755, "text"), ("link", 0o120777, leads_to)):
            entry = zipfile.ZipInfo(f"top/{name}")
            entry.external_attr = mode << 16
            archive.writestr(entry, content)
    if is_safe:
        link = unpack(tmp_path / "x.zip", tmp_path / "out") / "link"
        assert link.read_text() == "text" and link.stat().st_mode & 0o100
    else:
        with pytest.raises(UnsupportedError, match="not safe"):
            unpack(tmp_path / "x.zip", tmp_path / "out")
