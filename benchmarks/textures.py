"""Time each texture descriptor beside its usual implementation, or the whole job from files to store.

python benchmarks/textures.py FOLDER [--only NAME ...]
python benchmarks/textures.py FOLDER --files [--images N] [--peer-images N]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from timing import compare, seconds

from featurekit import registry
from featurekit.data.images import read_image
from featurekit.data.prepare import prepare

sys.path.append(str(Path(__file__).parents[1] / "tests" / "texture"))
import references

# name: (peer, what it is, the least ratio aimed for)
PEERS = {
    "lbp": (references.lbp_skimage, "scikit-image", 30),
    "haralick": (references.haralick, "mahotas", 4),
    "pool252": (references.pool252, "SciPy, skimage, pywt", 6),
    "bsif": (references.bsif, "convolve2d", 15),
    "lpq": (references.lpq, "convolve2d", 15),
    "bgp": (references.bgp, "convolve2d", 15),
    "phog": (references.phog, "skimage, NumPy", 3),
    "centrist": (references.centrist, "NumPy", 5),
    "fdlbp": (references.fdlbp, "NumPy", 5),
    "zernike": (references.zernike, "mahotas", 1),
}
JOBS = 2


def spread(paths, count):
    """`count` of the paths, evenly spaced so that every class has its share."""
    return [paths[i] for i in np.linspace(0, len(paths) - 1, min(count, len(paths))).astype(int)]


def each(describe, images):
    return [describe(image) for image in images]


def per_descriptor(paths, names):
    cv2.setNumThreads(1)
    # More than one image, because the pool remembers its last.
    images = [prepare(read_image(path), 512) for path in spread(paths, 2)]
    print(f"{len(images)} images of 512², one thread")
    for name in names:
        peer, library, target = PEERS[name]
        ours = partial(each, partial(registry.extractor_class(name)(), mask=None), images)
        ours()
        rounds = 1 if name == "bgp" else 9
        compare(f"{name} / {library} ({target}×)", ours, partial(each, peer, images), rounds=rounds)


def peer_rows(path, sizes):
    """What a plain script does for one file. It takes the pool's five parts from the pool."""
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    images = {
        size: cv2.normalize(
            cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA), None, 0, 255, cv2.NORM_MINMAX
        )
        for size in set(sizes.values())
    }
    return {name: PEERS[name][0](images[size]) for name, size in sizes.items()}


def peer_seconds_per_image(paths, names, output):
    """The script's start-up is left out, since it runs on a sample."""
    sizes = {name: registry.extractor_class(name).size for name in names}
    with Parallel(JOBS) as parallel:

        def run(paths, sizes):
            rows = parallel(delayed(peer_rows)(path, sizes) for path in paths)
            np.savez(output, **{name: [row[name] for row in rows] for name in sizes})

        run(paths[:1] * 2 * JOBS, {name: size for name, size in sizes.items() if name != "bgp"})
        return seconds(partial(run, paths, sizes)) / len(paths)


def copy_classes(paths, folder):
    for index, path in enumerate(paths):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path.parent.name / f"{index}{path.suffix}")
    return folder


def extract_seconds(folder, jobs):
    """The whole command, start-up included, into a new store."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-c", "from featurekit.commands import main; main()", "extract", folder]
        options = ["-e", "textures", "--store", Path(scratch, "store"), "--jobs", str(jobs)]
        return seconds(partial(subprocess.run, command + options, check=True, stdout=subprocess.DEVNULL))


def files_to_store(paths, peer_images):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        extract_seconds(copy_classes(spread(paths, 6), scratch / "warm-up"), 1)
        folder = copy_classes(paths, scratch / "images")
        one, two = (extract_seconds(folder, jobs) for jobs in (1, JOBS))
        print(f"{len(paths)} images: 1 job {one:.1f} s, {JOBS} jobs {two:.1f} s, {one / two:.2f}× (1.8×)")
        ours = two / len(paths)
        # The peer's bgp takes nearly all of its time, so the second line shows the ratio without that help.
        for label, names, count in (
            ("script (10×)", list(PEERS), peer_images),
            ("script without its bgp", [name for name in PEERS if name != "bgp"], 10 * peer_images),
        ):
            sample = spread(paths, count)
            peer = peer_seconds_per_image(sample, names, scratch / "peer.npz")
            times = f"{peer * 1e3:.1f} ms an image, ours {ours * 1e3:.1f} ms"
            print(f"{label}, on {len(sample)} images: {times}, {peer / ours:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="class folders of PNG radiographs")
    parser.add_argument("--only", nargs="+", choices=list(PEERS), default=list(PEERS), help="descriptors to time")
    parser.add_argument("--files", action="store_true", help="time `featurekit extract -e textures` instead")
    parser.add_argument("--images", type=int, help="use only this many images")
    parser.add_argument("--peer-images", type=int, default=12, help="images for the script, which takes seconds each")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*/*.png"))
    if not paths:
        parser.error(f"{arguments.folder} has no class folders of PNG files")
    paths = spread(paths, arguments.images or len(paths))
    if arguments.files:
        files_to_store(paths, arguments.peer_images)
    else:
        with threadpool_limits(1):
            per_descriptor(paths, arguments.only)


if __name__ == "__main__":
    main()
