"""Times the whole `gpubuild explain` process on 50 MB logs that have the real error in the middle."""

import gzip
import random
import statistics
import string
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

SIZE = 50_000_000
CAUSE = "src/cpp/cuda.hpp:14:10: fatal error: cuda.h: No such file or directory\n"
LINES = {
    "compiler log": [
        "g++ -pthread -fwrapv -O3 -DNDEBUG -Isrc/cpp -I/usr/include/python3.11 -c src/{x}.cpp -o {x}.o",
        "bpl-subset/boost/{x}.hpp:{n}:14: warning: 'template<class> class std::auto_ptr' is deprecated",
        "  {n} |   explicit shared_count( std::auto_ptr<Y> & r ): pi_( new sp_counted_impl_p<Y>( r.get() ) )",
        "      |                               ^~~~~~~~",
        "copying pycuda/{x}.py -> build/lib.linux-x86_64-cpython-311/pycuda",
    ],
    "training log": [
        "2026-01-02 03:04:{n} INFO epoch {n} step {n}: loss 0.{n}, error 0.{n}, saved /data/run/{x}.npz",
        "2026-01-02 03:04:{n} WARNING file {x}.png not found, failed to load it",
    ],
    "Windows paths": [r"copying C:\Users\zoe\AppData\Local\Temp\pip-{x}\pycuda\{n}.py -> build\lib\pycuda"],
    "no repeated lines": ["copying build/lib/{word}/{word}.py -> /env/lib/python3.11/site-packages/{word}"],
}


def log_of(templates, reformat=str):
    generator, lines, size = random.Random(0), [], 0
    while size < SIZE:
        word = "".join(generator.choices(string.ascii_lowercase, k=7))
        line = generator.choice(templates).format(
            n=generator.randrange(9999), x=f"{generator.getrandbits(32):x}", word=word
        )
        lines.append(reformat(line) + "\n")
        size += len(lines[-1])
    lines.insert(len(lines) // 2, reformat(CAUSE.strip()) + "\n")
    return "".join(lines).encode()


def seconds(file, expected):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-m", "gpubuild", "explain", "--json", file], capture_output=True
        )
        times.append(time.perf_counter() - started)
        assert expected.encode() in result.stdout, result
    return statistics.median(times)


def main():
    logs = {name: log_of(templates) for name, templates in LINES.items()}
    logs["compiler log, wrapped at 80"] = log_of(LINES["compiler log"], lambda line: textwrap.fill(line, 80))
    logs["compiler log, gzipped"] = gzip.compress(logs["compiler log"], 1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log")
        for name, content in logs.items():
            file.write_bytes(content)
            print(f"| {name} | {seconds(file, 'cuda-headers-missing'):.2f} |", flush=True)
        with file.open("wb") as large:
            large.truncate(1 << 30)
        print(f"| 1 GB, refused | {seconds(file, 'log-too-large'):.2f} |")


if __name__ == "__main__":
    main()
