"""How many threads a large batch may use."""

import os
import threading

USUAL_MOST = 4  # much of a batch's work cannot be shared, so more would gain little
MOST = 64


def allowed() -> int:
    """Return the number in OMP_NUM_THREADS, which Spark and joblib set for their workers, or else a few.

    A program that has started processes or threads of its own shares out the cores itself, so those get one.
    Nor are cores taken that other programs have been using: a batch would wait for its slowest thread.
    """
    import multiprocessing  # slow to import, and small batches never come here

    wish = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # later numbers are for nested loops
    if wish.isdecimal() and int(wish) > 0:
        return min(int(wish), MOST)
    if multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread():
        return 1
    cores = os.cpu_count() or 1
    if hasattr(os, "getloadavg"):
        cores -= max(round(os.getloadavg()[0]) - 1, 0)  # one of the busy cores is taken to be this program's
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return min(max(cores, 1), USUAL_MOST)
