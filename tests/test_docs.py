import re
import sys

from gpubuild.registry import Registry
from support import CHECKOUT
from support.commands import sh

PAGES = [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]


def test_the_command_reference_and_the_tables_of_findings_are_current():
    assert sh(sys.executable, CHECKOUT / "scripts/write_docs.py", "--check") == ""


def test_links_and_make_targets_exist():
    targets = sh("make", "help", cwd=CHECKOUT).split()
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
        assert set(re.findall(r"(?:`|^)make ([a-z-]+)", page.read_text(), re.MULTILINE)) <= set(targets), page


def test_the_engine_names_no_package_that_it_builds():
    packages = {*Registry().built_in, "pygpu", "skcuda"} - {"toolkit"}
    names = re.compile("|".join(packages), re.IGNORECASE)
    files = [
        path
        for path in (CHECKOUT / "builder/gpubuild").rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    ]
    assert len(files) > 50 and [path for path in files if names.search(path.read_text())] == []
