"""What `gpubuild env` prints is read back unchanged by the real shells."""

import shutil

import pytest

from gpubuild.cli.shells import assignments
from gpubuild.core.errors import UsageError
from support.commands import sh
from support.environments import make_conda

AWKWARD = "a 'b' \"c\" $D %E% `f` (g) \\h ^i &j |k; é \u2019 #l !m"


def read_back(command, syntax, tmp_path, suffix=""):
    script = tmp_path / f"script{suffix}"
    script.write_text(assignments({"VALUE": AWKWARD}, syntax) + f"{shutil.which('printenv')} VALUE\n")
    return sh(*command, script, env={"HOME": tmp_path, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})


def test_bash(tmp_path):
    assert read_back(["bash"], "bash", tmp_path) == AWKWARD


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("syntax", "program", "suffix"), [("fish", "fish", ""), ("powershell", "pwsh", ".ps1")]
)
def test_other_shells(tmp_path, syntax, program, suffix):
    root = make_conda(tmp_path / "shell", syntax).root
    command = ["env", f"PATH={root}/bin:/usr/bin:/bin", f"DOTNET_ROOT={root}/lib/dotnet", program]
    assert read_back(command, syntax, tmp_path, suffix) == AWKWARD


def test_a_line_break_cannot_add_a_variable_on_github():
    assert assignments({"A": "b=c"}, "github") == "A=b=c\n"
    with pytest.raises(UsageError, match="line break"):
        assignments({"A": "b\nEVIL=1"}, "github")
