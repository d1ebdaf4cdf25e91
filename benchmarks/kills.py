"""Kills real installs, uninstalls and rollbacks at various moments, and checks that a rollback recovers.

The environment starts with the old copy, a real PyCUDA without GL. An install replaces it with the new copy,
which has GL. After each SIGKILL, one `gpubuild rollback` must restore the complete old copy.
"""

import argparse
import collections
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import GPUBUILD, describe_machine, sh

COMMANDS = ("install", "uninstall", "rollback")


def contents(root: Path) -> dict[Path, object]:
    """Return a snapshot of a folder: hashes for PyCUDA's files, and size and time for the other files."""
    snapshot: dict[Path, object] = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if Path(folder, name) != root / "share"]
        snapshot[Path(folder)] = None
        for path in (Path(folder, name) for name in files):
            status = path.lstat()
            is_pycuda = "pycuda" in folder
            snapshot[path] = (
                hashlib.sha1(path.read_bytes()).digest() if is_pycuda else (status.st_size, status.st_mtime)
            )
    return snapshot


class Victim:
    """An environment in which commands are killed, with snapshots of its old and new states."""

    def __init__(self, venv: Path, options: list[str]) -> None:
        self.venv, self.journal = venv, venv / "share/gpubuild/journal"
        sh(sys.executable, "-m", "venv", "--without-pip", venv)
        target = ["--python", str(venv)]
        build = [*GPUBUILD, "pycuda", *target, "--test", "none", *options]
        self.commands = {
            "install": [*build, "--gl"],
            "uninstall": [*GPUBUILD, "uninstall", "pycuda", *target],
            "rollback": [*GPUBUILD, "rollback", *target],
        }
        sh(*build, "--no-gl")
        sh(*GPUBUILD, "cache", "prune", "--backups", *target)
        self.package = next(venv.glob("lib/*/site-packages/pycuda"))
        self.old, self.old_package = contents(venv), self.binary_and_sources()
        sh(*self.commands["install"])
        self.new_package = self.binary_and_sources()
        sh("cp", "-a", venv, f"{venv}-new")
        sh(*self.commands["rollback"])

    def binary_and_sources(self) -> dict[Path, object]:
        return contents(self.package)

    def start(self, command: str) -> subprocess.Popen[bytes]:
        """Start the command, and return its process once it has begun to write to the journal."""
        if command == "rollback":
            self.restore_new()
        before = set(self.journal.glob("*/*"))
        child = subprocess.Popen(self.commands[command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while child.poll() is None and self.entries() == before:
            time.sleep(0.0005)
        return child

    def entries(self) -> set[Path]:
        try:
            return set(self.journal.glob("*/*"))
        except FileNotFoundError:
            return set()

    def restore_new(self) -> None:
        for part in [*self.package.parent.glob("pycuda*"), *self.venv.glob("share")]:
            shutil.rmtree(part)
        saved = Path(f"{self.venv}-new")
        for part in [*saved.glob("lib/*/site-packages/pycuda*"), saved / "share"]:
            sh("cp", "-a", part, self.venv / part.relative_to(saved))

    def delays(self, command: str, fractions: list[float]) -> list[float]:
        """Return the delays, in seconds, after which to kill the command: one for each fraction from 0 to 1.

        The command is run once to time it. Fractions below 0.5 cover its first few milliseconds, in which it
        moves the package's folder. Larger fractions cover the rest of its run.
        """
        child = self.start(command)
        started, inode = time.perf_counter(), self.inode()
        while child.poll() is None and self.inode() == inode:
            time.sleep(0.0002)
        moved = time.perf_counter() - started
        child.wait()
        total = time.perf_counter() - started
        self.roll_back()
        rename_window = min(moved * 1.5, total / 2)
        return [
            2 * fraction * rename_window
            if fraction < 0.5
            else rename_window + (2 * fraction - 1) * (total - rename_window)
            for fraction in fractions
        ]

    def inode(self) -> int | None:
        try:
            return self.package.stat().st_ino
        except FileNotFoundError:
            return None

    def roll_back(self) -> None:
        offline = {"PIP_NO_INDEX": "1", "GPUBUILD_CACHE_DIR": f"{self.venv}-empty-cache"}
        subprocess.run(self.commands["rollback"], capture_output=True, env=os.environ | offline)

    def kill(self, command: str, delay: float) -> tuple[str, str, str, str] | None:
        """Kill the command after the delay, roll back, and return a row of the results table.

        Return None if the command had already finished and the rollback succeeded.
        """
        child = self.start(command)
        time.sleep(delay)
        child.kill()
        was_killed = child.wait() < 0
        state = next((path.name for path in self.entries() if path.name.isalpha()), "none")
        seen = self.binary_and_sources()
        known = {"absent": {}, "old": self.old_package, "new": self.new_package}
        after_kill = next((name for name, files in known.items() if seen == files), "MIXED")
        self.roll_back()
        after_rollback = "whole" if contents(self.venv) == self.old and not self.entries() else "LOST"
        return (
            (command, state, after_kill, after_rollback) if was_killed or after_rollback == "LOST" else None
        )


def work(venv: Path, options: list[str], points: list[tuple[str, float]]) -> list[tuple[str, ...]]:
    victim, outcomes = Victim(venv, options), []
    for command in COMMANDS:
        for delay in victim.delays(command, [fraction for name, fraction in points if name == command]):
            while not (outcome := victim.kill(command, delay)):
                delay *= 0.8
            outcomes.append(outcome)
            if "LOST" in outcome:
                return outcomes
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the builds.")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    arguments, options = parser.parse_known_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    points = [(COMMANDS[number % 3], number / arguments.kills) for number in range(arguments.kills)]
    with (
        tempfile.TemporaryDirectory(prefix="gpubuild-kills-") as folder,
        ProcessPoolExecutor(arguments.workers) as pool,
    ):
        first = Path(folder, "toolkit")
        sh(sys.executable, "-m", "venv", "--without-pip", first)
        sh(*GPUBUILD, "pycuda", "--gl", "--python", first, "--test", "none", *options)
        built = json.loads(sh(*GPUBUILD, "status", "--python", first, "--json"))["packages"]
        options += [
            "--cuda-root",
            next(entry["build"]["cuda_root"] for entry in built if entry["package"] == "pycuda"),
        ]
        futures = [
            pool.submit(work, Path(folder, f"venv-{number}"), options, points[number :: arguments.workers])
            for number in range(arguments.workers)
        ]
        tally = collections.Counter(outcome for future in futures for outcome in future.result())

    print(f"{describe_machine()}; {tally.total()} kills\n")
    print(
        "| Command | Journal's state | Package's folder | After one rollback | Kills |\n" + "|---" * 5 + "|"
    )
    for outcome, count in sorted(tally.items()):
        print(f"| {' | '.join(outcome)} | {count} |")
    sys.exit(any("MIXED" in outcome or "LOST" in outcome for outcome in tally))


if __name__ == "__main__":
    main()
