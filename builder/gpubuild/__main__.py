"""The program's entry point. It sets up the handling of Ctrl-C first, because the imports are slow."""

import atexit
import gc
import os
import signal
import sys


def main() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    # Python sets a standard stream to None if it was closed. Reopen such streams in order: each one gets the
    # lowest free descriptor, which is its usual number.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # Garbage collection during imports and at exit would take a tenth of a short run's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from gpubuild import cli

    cli.main()


if __name__ == "__main__":
    main()
