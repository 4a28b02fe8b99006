"""A model's lock lets in one thread at a time, as often as that thread asks."""

import contextlib
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streambin.core.locks import new_lock


def test_no_two_threads_are_inside_at_once():
    lock, count = new_lock(), [0]

    def add(thread):
        for n in range(300):
            with lock:
                with lock:
                    before = count[0]
                time.sleep(0)  # hands over the GIL
                count[0] = before + 1
            if n % thread == 0:
                time.sleep(1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [1, 2, 3, 50]))
    assert count == [1200]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
def test_a_wait_that_is_interrupted_leaves_the_lock_with_its_owner():
    lock, inside, leave, order = new_lock(), threading.Event(), threading.Event(), []

    def hold():
        with lock:
            inside.set()
            leave.wait(60)
            order.append("owner")

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold)
        inside.wait(60)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                with lock:
                    order.append("intruder")
        finally:
            signal.signal(signal.SIGALRM, before)
            leave.set()
        with lock:
            order.append("next")
    assert order == ["owner", "next"]
