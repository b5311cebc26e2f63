import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks.references import pictures
from networks.tiny import Tiny, save_tiny

from featurekit.extractors.networks.network import Batches
from featurekit.plugin import FeaturekitError, FeaturekitWarning, ImageError, SpecError

IMAGES = pictures(6, 32)


@pytest.fixture
def tiny(folder):
    save_tiny(folder)
    return Tiny()


def test_a_row_depends_on_neither_its_batch_nor_the_threads(tiny):
    runner = tiny.start("cpu")
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda image: runner.run([image], [None])[0], IMAGES))
    assert runner.device == "cpu"
    assert np.array_equal(runner.run(IMAGES, [None] * 6), alone)
    assert np.array_equal(tiny(IMAGES[3], None), alone[3])


def test_pixels_outside_the_mask_are_zero(tiny):
    mask = IMAGES[1] > np.median(IMAGES[1])
    assert np.array_equal(tiny(IMAGES[0], mask), tiny(np.where(mask, IMAGES[0], 0), None))
    assert not np.allclose(tiny(IMAGES[0], mask), tiny(IMAGES[0], None))


def test_a_network_that_has_run_can_be_pickled(tiny):
    row = tiny(IMAGES[0], None)
    assert np.array_equal(pickle.loads(pickle.dumps(tiny))(IMAGES[0], None), row)


def test_other_sizes_are_refused(tiny):
    with pytest.raises(SpecError, match=r"size=0.*too small.*32"):
        Tiny(size=0)
    with pytest.raises(ImageError, match="resize it to 32×32"):
        tiny(IMAGES[0, :20], None)


def test_a_graph_is_built_once_for_each_size_and_weights(tiny, folder, cache, monkeypatch):
    first = tiny(IMAGES[0], None)
    with monkeypatch.context() as patch:
        patch.setattr(Tiny, "build", None)
        assert np.array_equal(Tiny(contrast="clahe")(IMAGES[0], None), first)
    Tiny(size=33).start("cpu")
    save_tiny(folder, seed=1)
    assert not np.allclose(Tiny()(IMAGES[0], None), first)
    assert [path.suffix for path in cache.iterdir()] == [".onnx"] * 3


def test_a_damaged_graph_is_named(tiny, cache):
    tiny.start("cpu")
    (path,) = cache.iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(FeaturekitError, match=f"{path.name} does not load.*delete it"):
        tiny.start("cpu")


def test_a_cache_that_cannot_be_written_only_warns(tiny, cache):
    cache.write_text("a file is in the way")
    with pytest.warns(FeaturekitWarning, match="set FEATUREKIT_CACHE"):
        assert tiny(IMAGES[0], None).shape == (64,)


def with_room_for(count, shapes):
    def infer(batch):
        if len(batch) > count:
            raise RuntimeError("Failed to allocate memory for requested buffer of size 411041792")
        shapes.add(batch.shape)
        return batch + 1

    return Batches(infer, 32, exclusive=True)


@settings(max_examples=30, derandomize=True)
@given(count=st.integers(1, 70), room=st.integers(1, 40))
def test_the_batch_is_halved_until_it_fits_and_then_keeps_its_shape(count, room):
    inputs, shapes = np.arange(2 * count).reshape(count, 2), set()
    assert np.array_equal(with_room_for(room, shapes)(inputs), inputs + 1)
    assert shapes == {(2 ** int(np.log2(room)), 2)}


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUBLAS failure 3: the resource allocation failed ; GPU=0"),
        RuntimeError("CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED"),
        RuntimeError("CUDNN failure 4004: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("Non-zero status code returned while running Conv node. Status Message: bad allocation"),
        RuntimeError("Exception during initialization: std::bad_alloc"),
        RuntimeError("CUDA failure 2: out of memory"),
        RuntimeError("CUDA_ERROR_OUT_OF_MEMORY"),
        RuntimeError("Available memory of 0 is smaller than requested bytes of 256"),
        MemoryError(),
    ],
    ids=repr,
)
def test_the_memory_error_of_each_library_halves_the_batch(error):
    def infer(batch):
        if len(batch) > 8:
            raise error
        return batch

    batches = Batches(infer, 32, exclusive=False)
    assert len(batches(np.zeros((20, 2)))) == 20
    assert batches.size == 8


def test_no_room_for_one_image_is_a_clear_error():
    with pytest.raises(FeaturekitError, match="not enough memory for even one image"):
        with_room_for(0, set())(np.zeros((3, 2)))


def test_other_errors_do_not_shrink_the_batch():
    batches = Batches(np.linalg.inv, 32, exclusive=False)
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        batches(np.zeros((3, 2)))
    assert batches.size == 32
