"""The command that `status` prints to build a package again, from new and from earlier records."""

import json
import shlex

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.released import recorded

HASH = recorded("0.1.0", "gpubuild")["source_sha256"]


@pytest.fixture
def repair_arguments(venv):
    def arguments(**changes):
        record = json.dumps(recorded("0.1.0", "gpubuild") | changes)
        write_tree(venv.site, {"pycuda/added.py": "", "pycuda-2026.1.dist-info/gpubuild.json": record})
        status = gpubuild("status", "--python", venv, "--json", expect=1)
        words = shlex.split(status.finding("files-changed")["remedy"])
        return words[words.index("--source") : words.index("--python")]

    return arguments


@pytest.mark.parametrize(
    ("stored", "repaired"),
    [
        (["git+https://example.test/p@v1", "--sha256", HASH], ["git+https://example.test/p@v1"]),
        (["git+https://****@example.test/p.git"], ["git+https://example.test/p.git"]),
        (["https://example.test/p.tgz", "--sha256", HASH], ["https://example.test/p.tgz", "--sha256", HASH]),
        (["https://****@example.test/p.tgz?****"], ["https://example.test/p.tgz", "--sha256", HASH]),
    ],
)
def test_an_earlier_record_gives_a_command_that_is_accepted(repair_arguments, stored, repaired):
    assert repair_arguments(words=["pycuda", "--source", *stored]) == ["--source", *repaired]


@pytest.mark.parametrize(
    "source",
    [
        "git+ssh://git@example.test:2222/team/p.git@v1#subdirectory=python",
        "git+https://example.test:8443/team/p@release/1",
    ],
)
def test_a_new_record_is_read_from_its_fields_and_shown_whole(repair_arguments, source):
    fields = {"source": source, "requested_version": None, "archive_sha256": None}
    assert repair_arguments(**fields) == ["--source", source]
