"""Compares how fast Theano starts when installed by this gpubuild and by an earlier commit of gpubuild.

The time is from Python's start to the end of the first training step of examples/theano_convnet.py. The two
installs take turns, so that noise affects both equally.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import GPUBUILD, describe_machine, measure, median, sh

CHECKOUT = Path(__file__).resolve().parent.parent
FIRST_STEP = "import theano_convnet as example; example.STEPS = 1; example.train()"


def install_earlier(commit: str, folder: Path) -> list[object]:
    """Install gpubuild as it was at the commit, and return the command that runs it."""
    sh("git", "-C", CHECKOUT, "archive", "--prefix=tree/", "--output", folder / "earlier.tar", commit)
    sh(sys.executable, "-m", "venv", folder / "tool")
    sh(folder / "tool/bin/pip", "install", folder / "earlier.tar")
    return [folder / "tool/bin/gpubuild"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", default="9f29153", help="the commit to compare with")
    parser.add_argument("--device", default="cpu", help="Theano's device: cpu or cuda")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(f"{describe_machine()}; device={options.device}; medians of {options.runs} runs")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        programs = {"baseline": install_earlier(options.baseline, folder), "now": GPUBUILD}
        for name, program in programs.items():
            sh(*program, "theano", "--create", folder / name, "--test", "none")
            sh(
                folder / name / "bin/python",
                "-m",
                "compileall",
                "-qq",
                "-j0",
                "-x",
                "/tests/",
                folder / name / "lib",
            )
        samples = {(cache, name): [] for cache in ("empty", "full") for name in programs}
        for run in range(options.runs):
            for cache, name in samples:
                flags = f"device={options.device},base_compiledir={folder}/compiled-{name}-{run}"
                variables = {"THEANO_FLAGS": flags, "PYTHONPATH": str(CHECKOUT / "examples")}
                samples[cache, name].append(
                    measure(folder / name / "bin/python", "-c", FIRST_STEP, env=variables)
                )
    print(f"| Compile cache | {options.baseline} | Now | Times as fast |\n| --- | --- | --- | --- |")
    for cache in ("empty", "full"):
        before, after = (median(samples[cache, name]).wall for name in programs)
        print(f"| {cache} | {before:.1f} s | {after:.1f} s | {before / after:.1f} |")


if __name__ == "__main__":
    main()
