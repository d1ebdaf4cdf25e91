import sys

import pytest

from support import CHECKOUT
from support.commands import sh

pytestmark = [pytest.mark.slow, pytest.mark.extended, pytest.mark.usefixtures("without_driver")]


def test_two_cells_that_need_most_of_the_patches(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- matrix -->\n<!-- /matrix -->\n")
    cells = r"^(2021\.1|2024\.1\.2); Python 3\.13, NumPy 2, CUDA 13"
    sh(sys.executable, CHECKOUT / "scripts/matrix.py", "--only", cells, "--page", page)
    assert (
        "| Python 3.13, NumPy 2, CUDA 13.0 | 2024.1.2, 2021.1 | built and loaded |\n<!--" in page.read_text()
    )
