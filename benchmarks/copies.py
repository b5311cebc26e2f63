"""Score and time the search for near copies.

    python benchmarks/copies.py DATA [--images 1000 10000 100000] [--jobs N]

DATA holds `radiography3/`, `external3/` and `duplicates.csv`. The script scores the audit's pairs against that list,
plants cropped copies, and then times the search on generated thumbnails.
"""

import argparse
import csv
import tempfile
import time
import tracemalloc
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.fft import dctn
from timing import compare

import featurekit as fk
from featurekit.auditing import copies
from featurekit.data.copies import SIDE, find_copies
from featurekit.data.images import read_image
from featurekit.data.prepare import prepare
from featurekit.data.survey import thumbnail_rows

SETS = ("radiography3", "external3")
PLANTED = 300


def score_listed(store: fk.Store, table: Path, jobs: int | None) -> None:
    main, external = map(store.dataset, SETS)
    findings = [*copies.within(main), *copies.between(store.archive, main, external, jobs)]
    found = {
        frozenset([(main.name, pair.first), (pair.dataset, pair.second)]): pair
        for finding in findings
        for pair in finding.pairs
        if pair.link != "patient"
    }
    listed = {
        frozenset([(row["set_a"], row["file_a"]), (row["set_b"], row["file_b"])]): (
            f"{row['kind']}, {'within' if row['set_a'] == row['set_b'] else 'across'}"
        )
        for row in csv.DictReader(table.read_text().splitlines())
        if main.name in (row["set_a"], row["set_b"])
    }
    hits = Counter(kind for ends, kind in listed.items() if ends in found)
    for kind, count in sorted(Counter(listed.values()).items()):
        print(f"{kind:<36} {hits[kind]} of {count}")
    extra = [pair for ends, pair in found.items() if ends not in listed]
    print(f"{'not listed':<36} {len(extra)}")
    for pair in extra:
        print(f"  {pair.first}  {pair.dataset}/{pair.second}  {pair.likeness}")


def cropped(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The thumbnail of a copy that lost up to 12% on each side, with another gamma."""
    top, bottom, left, right = (random.uniform(0, 0.12, 4) * np.repeat(pixels.shape[:2], 2)).astype(int)
    crop = pixels[top : pixels.shape[0] - bottom, left : pixels.shape[1] - right]
    return prepare((crop / np.float32(255)) ** random.uniform(0.7, 1.4), SIDE)


def hash_pairs(thumbnails: np.ndarray) -> set[tuple[int, int]]:
    """The usual way: 64-bit perceptual hashes that differ in at most 4 bits."""
    halves = np.array([cv2.resize(each, (32, 32), interpolation=cv2.INTER_AREA) for each in thumbnails], np.float32)
    low = dctn(halves, axes=(1, 2))[:, :8, :8].reshape(-1, 64)
    hashes = np.packbits(low > np.median(low, axis=1, keepdims=True), axis=1).view(np.uint64)
    return set(map(tuple, np.argwhere(np.triu(np.bitwise_count(hashes ^ hashes.T) <= 4, 1)).tolist()))


def score_planted(store: fk.Store, jobs: int | None) -> np.ndarray:
    """Give the dataset's thumbnails."""
    main = store.dataset(SETS[0])
    rows = {key: row for row, key in enumerate(main.keys)}
    real = thumbnail_rows(store.archive).take(list(rows))
    random = np.random.default_rng(1)
    originals = random.choice(len(real), PLANTED, replace=False)
    paths = [main.path(row) for row in rows.values()]
    both = np.concatenate([real, [cropped(read_image(paths[at]), random) for at in originals]])
    planted = {(at, len(real) + number) for number, at in enumerate(originals.tolist())}
    for name, pairs in ("featurekit", {copy[:2] for copy in find_copies(both, jobs)}), ("pHash", hash_pairs(both)):
        among_real = sum(second < len(real) for _, second in pairs)
        print(f"{'cropped, ' + name:<36} {len(pairs & planted)} of {PLANTED}; {among_real} pairs of real images")
    compare("search against pHash", partial(find_copies, real, jobs), partial(hash_pairs, real), rounds=2)
    return real


def generated(real: np.ndarray, count: int) -> np.ndarray:
    """New chests: a real one's coarse shape, and detail with a real one's spectrum but random phase.

    The last hundredth are cropped copies of the first.
    """
    random = np.random.default_rng(2)
    thumbnails = np.empty((count, SIDE, SIDE), np.uint8)
    planted = count // 100
    for at in range(count - planted):
        body, donor = real[random.integers(len(real), size=2)].astype(np.float32)
        strengths = np.abs(np.fft.rfft2(donor - cv2.GaussianBlur(donor, (0, 0), 3)))
        detail = np.fft.irfft2(strengths * np.exp(2j * np.pi * random.random(strengths.shape)))
        thumbnails[at] = prepare(cv2.GaussianBlur(body, (0, 0), 3) + detail, SIDE)
    for at in range(planted):
        large = cv2.resize(thumbnails[at], (256, 256), interpolation=cv2.INTER_CUBIC)
        thumbnails[count - planted + at] = cropped(large, random)
    return thumbnails


def time_scaling(real: np.ndarray, count: int, jobs: int | None) -> None:
    thumbnails = generated(real, count)
    tracemalloc.start()
    started = time.perf_counter()
    found = find_copies(thumbnails, jobs)
    seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    hits = sum(second - first == count - count // 100 for first, second, _ in found)
    print(
        f"{count:>7} images {seconds:8.1f} s {seconds / count * 1e3:6.2f} ms each, {peak / 1e6:5.0f} MB beyond the "
        f"thumbnails; {hits} of {count // 100} planted copies, {len(found) - hits} false pairs",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, nargs="*", default=[1000, 10000])
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = fk.open(folder)
        for name in SETS:
            store.add(options.data / name, name=name, jobs=options.jobs, progress=False)
        score_listed(store, options.data / "duplicates.csv", options.jobs)
        real = score_planted(store, options.jobs)
    for count in options.images:
        time_scaling(real, count, options.jobs)


if __name__ == "__main__":
    main()
