"""Dice of the shipped segmenters on the patients that they list as held out, and the time of a mask.

python benchmarks/lungs.py DATA
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from timing import seconds

from featurekit import registry
from featurekit.data.prepare import prepare
from featurekit.parallel import single_threaded
from featurekit.training.pairs import Source, keys_by_role, read_pairs, score

SETS = [("lungs", "masks_covid_v7"), ("lungs", "masks_paediatric_v7"), ("lung-fields", "masks_shenzhen")]


def report(title: str, scores: np.ndarray) -> None:
    means = np.random.default_rng(0).choice(scores, (2000, len(scores))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    print(
        f"{title:<44} n={len(scores):<3} Dice {scores.mean():.4f} ({low:.4f} to {high:.4f})"
        f"   median {np.median(scores):.4f}   lowest {scores.min():.4f}"
    )


def main(data: Path) -> None:
    for name, folder in SETS:
        segmenter = registry.segmenter(name)
        held_out = keys_by_role(segmenter.path)["test"]
        pairs = read_pairs([Source(data / folder / "images", data / folder / "masks")])
        pairs = [pair for pair in pairs if pair.key in held_out]
        scores = np.array([score(segmenter, pair) for pair in pairs])
        report(f"{name} on {folder}", scores)
        if name == "lung-fields":
            other = registry.segmenter("lungs")
            with_heart = np.array([score(other, pair) for pair in pairs]) > scores
            report("  masks that are closer to `lungs`", scores[with_heart])
            report("  the other masks", scores[~with_heart])

        def mask(image: np.ndarray, segmenter=segmenter) -> None:
            segmenter.doubt(segmenter(prepare(image, segmenter.size)))

        best = [min(seconds(partial(mask, pair.image)) for _ in range(5)) for pair in pairs]
        print(f"  {np.mean(best) * 1e3:.2f} ms a mask on one core, with stretch, clean-up and check")


if __name__ == "__main__":
    with single_threaded():
        main(Path(sys.argv[1]))
