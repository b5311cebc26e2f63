"""The work that is measured, ours and the peers'. Each task runs in a process of its own.

A task may return a dictionary. Its `seconds` replaces the time of the whole process, and `note` goes in the table.
"""

import time


def processor_time(work, *arguments, **keywords):
    """The processor time of one call, and what it gave."""
    began = time.process_time()
    result = work(*arguments, **keywords)
    return time.process_time() - began, result


def timed(work, rounds=1):
    """The best time of `work()`, and what it last gave."""
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result
