"""`radiomics` and its peers on the same prepared images, in CPU time."""

import json
import subprocess
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np

from featurekit.features import registry
from featurekit.features.spec import parse
from featurekit.images.decoding import read_image
from featurekit.images.prepare import prepare, resize_mask, to_grey
from featurekit.plugin import Levels
from featurekit.support.parallel import single_threaded

from .. import radiomics_peers

_IMAGES = 4


def make_ready(folder, output, side):
    """Save some radiographs at this side, in 12 bits, with their lung masks."""
    lungs = registry.segmenter("lungs")
    Path(output).mkdir(parents=True)
    for path in sorted(Path(folder).glob("*.png"))[:_IMAGES]:
        pixels = to_grey(read_image(path))
        resized = cv2.resize(pixels.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
        image = np.rint(cv2.normalize(resized, None, 0, 4095, cv2.NORM_MINMAX))
        np.savez(
            Path(output, path.stem), image=image, mask=resize_mask(lungs(prepare(pixels, lungs.size)), image.shape)
        )


def ours(folder, spec="radiomics", rounds=7):
    extractor, times, peaks = parse(spec), [], []
    for path in Path(folder).glob("*.npz"):
        with np.load(path) as file:
            image, mask = Levels(file["image"], None), file["mask"]
        with single_threaded():
            times.append(min(_cpu_seconds(extractor, image, mask) for _ in range(rounds)))
            tracemalloc.start()
            extractor(image, mask)
            peaks.append(tracemalloc.get_traced_memory()[1] / mask.size)
            tracemalloc.stop()
    return {"seconds": np.mean(times), "note": f"{len(extractor.columns())} features, {max(peaks):.0f} bytes a pixel"}


def _cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def peer(name, python, folder, rounds):
    command = [python, radiomics_peers.__file__, name, json.dumps({"rounds": rounds}), *Path(folder).glob("*.npz")]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    return {
        "seconds": np.mean([each["seconds"] for each in results]),
        "note": f"{len(results[0]['features'])} features",
    }
