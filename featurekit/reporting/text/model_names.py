"""Name features and classifiers as a paper does, with their citations."""

from collections.abc import Iterator

from ...features.catalogue import IMPORTED, TABLE, FeatureSet
from ...features.spec import PROVIDED
from ...learning.estimators.plain_names import plain_name
from ...plugin import Extractor
from .references import cite
from .wording import without_folders

_DINOV2 = f"frozen DINOv2 {cite('oquab2024')} embeddings"
_SHIPPED_DETECTOR = (
    f"the outputs of a lesion detector pretrained on TBX11K {cite('liu2020')} and RSNA {cite('shih2019', 'wang2017')} "
    "images"
)
_ON_IMAGENET = {
    "resnet": ("ResNet-", "he2016"),
    "vgg": ("VGG-", "simonyan2015"),
    "densenet": ("DenseNet-", "huang2017"),
    "xception": ("Xception", "chollet2017"),
}
"""By an extractor's name without its depth, the start of the network's title and its paper."""
_FEATURES = {
    "chest": _DINOV2,
    "dinov2": _DINOV2,
    "dinov2-base": _DINOV2,
    "rad-dino": f"RAD-DINO {cite('perezgarcia2025')} embeddings",
    "radiomics": f"radiomic features as standardised by the IBSI {cite('zwanenburg2020')}",
    "sift": f"encoded SIFT descriptors {cite('lowe2004')}",
    "brisk": f"encoded BRISK descriptors {cite('leutenegger2011')}",
    "lbp": f"local binary patterns {cite('ojala2002')}",
    "haralick": f"Haralick's texture features {cite('haralick1973')}",
    "glcm": f"co-occurrence features {cite('haralick1973')}",
    "pixels": "the pixels of a thumbnail",
    "cnn": "embeddings from a network that we trained",
    "onnx": "embeddings from a network that we supplied",
    "timm": "embeddings from a pretrained network",
}
_ESTIMATOR_PAPERS = {"svm": "cortes1995", "ridge": "hoerl1970", "rf": "breiman2001", "xgboost": "chen2016"}
"""The paper for each family of estimators, which is the first word of their names."""
_SEGMENTER_DATA = ("cohen2020", "winther", "kermany2018", "jaeger2014", "v7labs")
_SHIPPED_SEGMENTERS = {"lungs": _SEGMENTER_DATA, "lung-fields": (*_SEGMENTER_DATA, "stirenko2018")}
SELECTION_METHODS = {
    "anova": "ANOVA F statistics",
    "mrmr": f"minimum redundancy and maximum relevance (mRMR) {cite('ding2005')}",
    "lasso": f"the lasso {cite('tibshirani1996')}",
}


def features_name(spec: str, stored: FeatureSet | None) -> str:
    """Name one feature set, as a plural noun phrase. `stored` is `None` if its plugin or file has gone."""
    name = stored.name if stored else ""
    if name == TABLE:
        return f"clinical variables ({spec.partition(':')[2].replace(',', ', ')})"
    if name == IMPORTED:
        return "features that other software computed"
    if name == "lesions":
        return "the outputs of a lesion detector that we trained" if "path=" in spec else _SHIPPED_DETECTOR
    family = name.rstrip("0123456789")
    if family in _ON_IMAGENET:
        title, paper = _ON_IMAGENET[family]
        return f"{title}{name.removeprefix(family)} {cite(paper)} embeddings, pretrained on ImageNet {cite('deng2009')}"
    return _FEATURES.get(name, f"“{without_folders(spec)}” descriptors")


def estimator_name(name: str) -> str:
    """Name a classifier or a regressor, with its article and any citation."""
    words = plain_name(name)
    if not words:
        return f"our own estimator “{without_folders(name)}”"
    paper = _ESTIMATOR_PAPERS.get(name.rpartition("+")[2].partition("-")[0])
    return f"{words} {cite(paper)}" if paper else words


def segmentation(extractor: Extractor) -> Iterator[str]:
    """Say where an extractor's masks came from, if it used any."""
    names = [extractor.mask_name(), "lungs" if extractor.crop == "lungs" else None]
    for name in dict.fromkeys(filter(None, names)):
        if name in _SHIPPED_SEGMENTERS:
            data = cite(*_SHIPPED_SEGMENTERS[name])
            yield f"Lungs were segmented by a U-Net {cite('ronneberger2015')} pretrained on public datasets {data}."
        else:
            yield f"Regions were defined by {'our own masks' if name == PROVIDED else 'a segmenter that we supplied'}."
