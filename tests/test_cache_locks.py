"""Who is told of a wait for a cache entry."""

import threading
import time

import pytest

from gpubuild.core.reporter import Reporter
from gpubuild.runtime import locks
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor


class Announcements(Reporter):
    def __init__(self):
        self.said = []

    def announce(self, step, detail):
        self.said.append(detail)


@pytest.mark.parametrize(
    ("by_this_run", "said"), [(True, []), (False, ["waiting for another gpubuild process to make pip"])]
)
def test_only_a_wait_for_another_run_is_announced(tmp_path, monkeypatch, by_this_run, said):
    monkeypatch.setenv("GPUBUILD_CACHE_DIR", str(tmp_path))
    cache, monitor, order = Cache.locate(), Monitor(Announcements()), []
    with cache.in_use(monitor), monitor.step("tools") as step:

        def wait():
            with cache.locked("pip", step):
                order.append("second")

        (file := tmp_path / "locks/pip").touch()
        with cache.locked("pip", step) if by_this_run else locks.flocked(file, pytest.fail):
            (thread := threading.Thread(target=wait)).start()
            time.sleep(0.5)
            order.append("first")
        thread.join()
    assert order == ["first", "second"] and monitor.reporter.said == said
