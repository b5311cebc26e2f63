"""All that a plugin needs: `Extractor`, `Encoder` and `Segmenter`, their array types and their errors.

A plugin is a frozen dataclass. Its fields are the keys of its spec, and may be `int`, `float`, `bool`,
`str`, a `Literal` of strings or `Path`, each optionally `| None`. A `Path` is versioned by its contents.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .support.arrays import Array as Array
from .support.arrays import Image as Image
from .support.arrays import Mask as Mask
from .support.arrays import Vector as Vector
from .support.errors import FeaturekitError as FeaturekitError
from .support.errors import FeaturekitWarning as FeaturekitWarning
from .support.errors import ImageError as ImageError
from .support.errors import MissingWeightsError as MissingWeightsError
from .support.errors import SpecError as SpecError
from .support.errors import require as require
from .support.hashing import file_key as file_key
from .support.kernels import kernel as kernel
from .support.linked_files import beside as beside
from .support.runtime import Device as Device
from .support.runtime import loading as loading

EncoderState: TypeAlias = Mapping[str, Array]
Contrast: TypeAlias = Literal["minmax", "none", "equalize", "clahe"]
Resizing: TypeAlias = Literal["square", "centre", "isotropic"]
"""How an image is brought to an extractor's `size`. See `Extractor.resizing`."""

MAX_SIZE = 4096
_BEFORE = "featurekit.before"
_AS_DEFAULT: Any = object()
_Value = TypeVar("_Value")


def added_key(default: _Value, *, before: _Value = _AS_DEFAULT, kw_only: bool = False) -> _Value:
    """Declare a key that an extractor gained after features were stored, so that their version stays the same.

    Parameters
    ----------
    default : object
        The key's default.
    before : object, default=`default`
        The value at which the extractor gives what it gave without the key. At that value the key is left out of
        the version, and models that were saved without the key take that value.
    kw_only : bool, default=False
        Keep the key out of the positional arguments, so that those of subclasses stay in their places.

    Returns
    -------
    field
        To assign to the key in the dataclass.

    Examples
    --------
    >>> @dataclass(frozen=True)
    ... class Bands(Extractor):
    ...     trim: float = added_key(0.1, before=0.0)
    >>> Bands.keys_before()
    {'crop': 'none', 'trim': 0.0}
    """
    return field(default=default, metadata={_BEFORE: default if before is _AS_DEFAULT else before}, kw_only=kw_only)


@dataclass(frozen=True, eq=False)
class Levels:
    """An image at its full depth, which a `native` extractor gets in place of the 8-bit image.

    Parameters
    ----------
    pixels : ndarray of shape (height, width)
        C-contiguous float32 grey levels. They span 0 to 255, unrounded; with `contrast=none` they are the file's own.
    spacing : (float, float), default=None
        Millimetres between these pixels' rows, and between their columns, if the file says. With `isotropic`
        resizing, a spacing that would make the chest implausibly small or large is left out.

    Examples
    --------
    >>> Levels(np.zeros((2, 2), np.float32), (0.14, 0.14)).spacing
    (0.14, 0.14)
    """

    pixels: NDArray[np.floating[Any]]
    spacing: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Film:
    """A prepared image with a thumbnail of the whole picture, which an extractor that `recognises` films gets.

    Parameters
    ----------
    pixels : ndarray of shape (height, width)
        The prepared 8-bit image.
    thumbnail : ndarray of shape (64, 64)
        The picture before any crop or augmentation.

    Examples
    --------
    >>> Film(np.zeros((224, 224), np.uint8), np.zeros((64, 64), np.uint8)).pixels.shape
    (224, 224)
    """

    pixels: Image
    thumbnail: Image


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector finds, on a grid of patches that spans the prepared image.

    Parameters
    ----------
    probabilities : ndarray of shape (rows, columns)
        The probability that each patch is part of a lesion of any kind.
    by_kind : dict of ndarray
        The same for each kind of lesion.
    threshold : float
        The probability above which a place gets a box.

    Examples
    --------
    >>> Detection(np.eye(2), {"nodule": np.eye(2)}, 0.5).threshold
    0.5
    """

    probabilities: Array
    by_kind: Mapping[str, Array]
    threshold: float


@dataclass(frozen=True, eq=False)
class Patches:
    """Some consecutive columns of a vector, as a sum over a grid of patches that spans the image.

    Parameters
    ----------
    terms : ndarray of shape (rows, columns, width)
        What each patch adds to each of those columns.
    weights : ndarray of shape (rows, columns)
        Each patch's part in the columns of an image that is the same all over. They sum to 1.

    Examples
    --------
    >>> values, weights = np.array([[[2.0], [6.0]]]), np.array([[0.75, 0.25]])
    >>> Patches(values * weights[..., None], weights).vector
    array([3.])
    """

    terms: Array
    weights: Array

    @property
    def vector(self) -> Vector:
        """Its columns of the extractor's vector."""
        return np.asarray(self.terms.sum(axis=(0, 1)))


@dataclass(frozen=True)
class Stages:
    """A runner's work in two stages, so that extractors which have the first in common run it once for an image.

    Parameters
    ----------
    key : hashable
        It is equal for two extractors only if `first` gives both the same results.
    first : callable
        Takes a list of prepared images, and gives a result for each, such as a network's maps.
    second : callable
        Takes one such result, the image as the extractor gets it, and its mask, and gives the image's row.

    Examples
    --------
    >>> Stages("spectrum", lambda images: list(np.fft.fft2(images)), lambda result, image, mask: abs(result[0])).key
    'spectrum'
    """

    key: Hashable
    first: Callable[[Sequence[Image]], Sequence[Any]]
    second: Callable[[Any, Any, Mask | None], Array]


@dataclass(frozen=True)
class Runner:
    """An extractor that is ready to work on one device, as `Extractor.start` gives it.

    Parameters
    ----------
    run : callable
        Takes a list of images and a list of masks, and gives one result for each. Several threads call it at once.
    device : str, default="cpu"
        Where it runs. This is recorded with the features.
    batch : int, default=1
        How many images `run` should be given at a time.
    provenance : dict, default={}
        Anything else about this machine that changes the results. It is recorded with the features.
    stages : Stages, default=None
        The same work as `run`, in a form that lets other extractors share its first stage.

    Examples
    --------
    >>> Runner(lambda images, masks: np.mean(images, axis=1), batch=16).device
    'cpu'
    """

    run: Callable[[Sequence[Any], Sequence[Mask | None]], Sequence[Array] | Array]
    device: str = "cpu"
    batch: int = 1
    provenance: Mapping[str, str] = field(default_factory=dict)
    stages: Stages | None = None


class Encoder(ABC):
    """Turns an image's descriptors into one vector, by something learned from training images.

    It holds parameters only. What it learns is a mapping of plain arrays, so that a store needs no pickle.
    A subclass sets `version`, and raises it whenever the same input would give other values.

    Examples
    --------
    >>> class Count(Encoder):
    ...     version, learns = 1, False
    ...
    ...     def fit(self, descriptors, seed):
    ...         return {}
    ...
    ...     def encode(self, descriptors, state):
    ...         return np.array([len(descriptors)], float)
    ...
    ...     def columns(self):
    ...         return ["count"]
    >>> Count().encode(np.zeros((5, 64)), {})
    array([5.])
    """

    version: ClassVar[int]
    learns: ClassVar[bool] = True
    """False if `fit` learns nothing, so that one encoding serves every fold."""

    @abstractmethod
    def fit(self, descriptors: Sequence[Array], seed: int) -> EncoderState:
        """Learn from one `(count, width)` array per training image. There are no labels."""

    @abstractmethod
    def encode(self, descriptors: Array, state: EncoderState) -> Vector:
        """Encode one image."""

    @abstractmethod
    def columns(self) -> list[str]:
        """Name each value of the vector."""


@dataclass(frozen=True, eq=False)
class Training:
    """What an extractor learned from labelled images. The bench scores it on none of them.

    Parameters
    ----------
    images : frozenset of str
        The `file_key` of every image that shaped it, those that only stopped its training included.
    patients : frozenset of str
        Their patients, as `evaluation.leakage.patient_keys` hashes them; empty if none is known.
    classes : tuple of str
        The classes that it was trained on.
    weights, biases : ndarray
        `vector @ weights + biases` are the logits of its own softmax, one for each class.
    folds : sequence of Extractor, default=()
        The same network, trained once for each fold. One of them stands in wherever this one saw the test images.

    Examples
    --------
    >>> Training(frozenset(), frozenset(), ("normal", "pneumonia"), np.eye(2), np.zeros(2)).folds
    ()
    """

    images: frozenset[str]
    patients: frozenset[str]
    classes: tuple[str, ...]
    weights: Array
    biases: Array
    folds: Sequence["Extractor"] = ()


@dataclass(frozen=True)
class Pretrained:
    """What `train cnn` needs of a backbone. Its ONNX models take `(batch, size, size)` bytes named `image`.

    Parameters
    ----------
    timm : str
        The name by which timm creates it.
    weights : Path or None
        A checked safetensors file, or `None` if timm fetches its own.
    graph : callable
        Gives its ONNX model, as bytes.
    rewrite : callable, default=None
        Gives its model for other weights, and another `(2, 3)` mean and deviation. Without it, torch exports.

    Examples
    --------
    >>> Pretrained("resnet18", None, Path("model.onnx").read_bytes).timm
    'resnet18'
    """

    timm: str
    weights: Path | None
    graph: Callable[[], bytes]
    rewrite: Callable[[Mapping[str, Array], Array], bytes] | None = None


@dataclass(frozen=True)
class Unpinned:
    """Weights whose hash is known only from their file, so that `fingerprint` has to download it if it is absent.

    Parameters
    ----------
    present : bool
        Whether the file is on this machine.
    former : str
        The fingerprint that an earlier release gave in place of the hash.
    is_former : callable
        Says whether `former` stood for this very file. It may be slow, so it is called only where that saves work.

    Examples
    --------
    >>> Unpinned(present=False, former="", is_former=lambda: False).present
    False
    """

    present: bool
    former: str
    is_former: Callable[[], bool]


@dataclass(frozen=True)
class Extractor(ABC):
    """A pure function of one image and its mask.

    The core reads the file and applies the keys below, so `__call__` gets a prepared 8-bit image,
    which it must not change. Defining or creating an extractor must be quick: import heavy libraries
    and load weights in `__call__` or `start`.

    Parameters
    ----------
    size : int, default=224
        Side of the square that the image is resized to, in pixels; 0 keeps the image's own size. See `resizing`.
    contrast : {"minmax", "none", "equalize", "clahe"}, default="minmax"
        How grey levels are stretched to 8 bits.
    mask : str, default=None
        `lungs`, `lung-fields`, `provided` or the path of a trained segmenter.
    region : {"inside", "outside"}, default="inside"
        The side of the mask whose pixels count.
    crop : {"none", "lungs"}, default="none"
        `lungs` first crops the image to the box around its lungs, with a margin of 6%. Nothing is blanked.

    Raises
    ------
    SpecError
        If a key has a value that is not allowed.

    Examples
    --------
    >>> @dataclass(frozen=True)
    ... class Brightness(Extractor):
    ...     name, version = "brightness", 1
    ...
    ...     def __call__(self, image, mask):
    ...         return np.array([image.mean() if mask is None else image[mask].mean()])
    >>> Brightness()(np.full((8, 8), 7, np.uint8), None)
    array([7.])
    """

    name: ClassVar[str]
    version: ClassVar[int]
    """Raise it whenever the same input would give other values."""
    family: ClassVar[str] = "texture"
    """`texture`, `keypoints`, `network` or `detector`; `bench --grid all` joins each network with handcrafted sets."""
    groups: ClassVar[tuple[str, ...]] = ()
    """The groups, such as `textures` and `all`, that stand for this extractor with its defaults."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """Distributions whose versions are recorded with the features, beside NumPy and OpenCV."""
    colour: ClassVar[bool] = False
    native: ClassVar[bool] = False
    """If true, it gets `Levels` in place of the 8-bit image, and a provided region may be as small as one pixel."""
    recognises: ClassVar[bool] = False
    """If true, it gets a `Film` in place of the image, so that it can avoid what it learned from that very picture."""
    summary_columns: ClassVar[int] = 0
    """If positive, its features enter a kernel linearly, and this many of the first columns get most of the weight."""
    encoder_keys: ClassVar[tuple[str, ...]] = ()
    """Fields that only `encoder` reads. Changing them extracts nothing."""

    size: int = 224
    contrast: Contrast = "minmax"
    mask: str | None = None
    region: Literal["inside", "outside"] = "inside"
    crop: Literal["none", "lungs"] = added_key("none", kw_only=True)

    def __post_init__(self) -> None:
        require(0 <= self.size <= MAX_SIZE, f"size={self.size} is not allowed; use 1 to {MAX_SIZE}, or 0")
        require(self.region == "inside" or self.mask_name() is not None, "region=outside needs a mask; add mask=lungs")

    @abstractmethod
    def __call__(self, image: Any, mask: Mask | None) -> Array:
        """Give a vector or, if there is an `encoder`, `(count, width)` descriptors.

        `image` is an `Image`, or `Levels` for a `native` extractor, or a `Film` for one that `recognises`. Raise
        `ImageError` to fail this image alone.
        """

    def mask_name(self) -> str | None:
        """Return the segmenter, or `provided`, whose mask `__call__` gets. Override it to get one without `mask=`."""
        return self.mask

    def resizing(self) -> Resizing:
        """Say how the image is brought to `size`.

        `square` stretches it to a square. `centre` cuts a square from its centre, and resizes that bicubically.
        `isotropic` keeps its proportions, makes its pixels square, and gives its longer side `size` pixels.
        """
        return "square"

    def units_of(self, image: Any) -> Literal["mm", "pixels"] | None:
        """Give the unit of this image's lengths, if it depends on the file, so that mixed units are noticed.

        An extractor that overrides this needs a key `units`, which takes `mm` or `pixels` for all images.
        """
        return None

    def columns(self) -> list[str] | None:
        """Name each value of the vector, without the extractor's name. `None` numbers them."""
        return None

    def description(self) -> str:
        """Say what the vector is, as a phrase that completes "The features were ..." in a paper's methods.

        Leave out the keys above, which the report states itself. Keep it offline, and name no folder.
        """
        return ""

    def encoder(self) -> Encoder | None:
        """Return the step that makes a vector of descriptors, for an extractor that gives descriptors."""
        return None

    def feature_map(self, image: Image, mask: Mask | None) -> Array | None:
        """Return the `(width, rows, columns)` maps whose means are the vector, if it is made so. Grad-CAM uses them."""
        return None

    def patches(self, image: Any, mask: Mask | None) -> Sequence[Patches] | None:
        """Return the vector's columns, in order, if they are pooled from patches.

        Heat maps then show each patch's contribution.
        """
        return None

    def detection(self, image: Any, mask: Mask | None) -> Detection | None:
        """Return the lesions that it finds, if it is a detector. Explanations then show its map and its boxes."""
        return None

    def recognised(self, thumbnails: Array) -> Array:
        """Return True for each `(64, 64)` thumbnail of a film that it learned from, if it `recognises` films."""
        return np.zeros(len(thumbnails), bool)

    def training(self) -> Training | None:
        """Return what it learned from, if it was trained on the user's images."""
        return None

    def pretrained(self) -> Pretrained | None:
        """Return what `train cnn` needs to train it further, if it is a backbone. Raises `MissingWeightsError`."""
        return None

    def fingerprint(self) -> str:
        """Identify whatever shapes the output beyond code and fields, such as weights. Keep it offline."""
        return ""

    def unpinned(self) -> Unpinned | None:
        """Describe its weights, if `fingerprint` may have to download them."""
        return None

    @classmethod
    def keys_before(cls) -> dict[str, Any]:
        """Return each `added_key`, with the value at which it changes nothing."""
        return {key.name: key.metadata[_BEFORE] for key in fields(cls) if _BEFORE in key.metadata}

    def versioned_keys(self) -> dict[str, Any]:
        """Return the keys that are part of the version, with their values."""
        values = {key.name: getattr(self, key.name) for key in fields(self)}
        before = self.keys_before()
        return {key: value for key, value in values.items() if key not in before or value != before[key]}

    def start(self, device: Device) -> Runner:
        """Get ready for many images. Override it to load a model once, or to work in batches."""
        return Runner(lambda images, masks: [self(*pair) for pair in zip(images, masks, strict=True)])


class Segmenter(ABC):
    """Finds a region, such as the lungs. Masks are made on the CPU, so they are the same everywhere.

    A subclass sets `version`, and raises it whenever the same image would give another mask.

    Examples
    --------
    >>> class Dark(Segmenter):
    ...     version = 1
    ...
    ...     def __call__(self, image):
    ...         return image < 128
    ...
    ...     def fingerprint(self):
    ...         return ""
    >>> Dark()(np.array([[0, 255]], np.uint8))
    array([[ True, False]])
    """

    version: ClassVar[int]
    size: ClassVar[int] = 256
    """Side of the min-max stretched image that `__call__` gets, and of the mask that it gives."""

    @abstractmethod
    def __call__(self, image: Image) -> Mask:
        """Segment one image. Several threads call this at once."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Return a text that changes when the weights do, so that masks from other weights are not reused."""

    def doubt(self, mask: Mask) -> str | None:
        """Say why a mask looks wrong, if it does."""
        return None

    def replacement(self, image: Image, mask: Mask) -> Mask | None:
        """Return the region to use where a mask that it doubts is of no use, so that the image is not left out."""
        return None
