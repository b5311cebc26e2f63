"""Time featurekit beside a peer in one run, and print the ratio."""

import time
from collections.abc import Callable


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object], *, rounds: int = 5) -> float:
    """Alternate the two, so that both meet the same noise, and compare their best times."""
    times = [(seconds(ours), seconds(peer)) for _ in range(rounds)]
    best, peer_best = (min(column) for column in zip(*times, strict=True))
    print(f"{name:<36} {best * 1e3:12.2f} ms   peer {peer_best * 1e3:12.2f} ms   {peer_best / best:6.1f}×", flush=True)
    return peer_best / best
