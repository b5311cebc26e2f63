"""Fit a row of the last bench on all of its dataset."""

import warnings
from collections import Counter
from importlib.metadata import version
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ..catalogue import FeatureSet, feature_set
from ..data import library
from ..data.dataset import Dataset
from ..data.survey import thumbnail_rows
from ..data.text import fold, some
from ..encoding import encode_in_parallel
from ..errors import FeaturekitError, FeaturekitWarning, SpecError
from ..evaluation.blocks import own_softmax
from ..evaluation.classifiers import CLASSIFIERS, NETWORK, Classifier, Params, named
from ..evaluation.folds import Fold, Scaling
from ..evaluation.fusions import named_fusions, split_pca
from ..evaluation.grid import BENCH_VERSION, NOT_CONVERGED
from ..evaluation.runs import RUNS, run_names
from ..parallel import single_threaded
from ..plugin import Array, EncoderState
from ..spec import parse, split_pin
from ..store import Archive
from .learning import learn
from .model import Model
from .novelty import Novelty
from .parts import Part
from .scorers import Linear, Scorer

if TYPE_CHECKING:
    from ..evaluation.plan import Plan
    from ..evaluation.ranking import Standing
    from ..evaluation.result import BenchResult

_AGAIN = "run `featurekit extract` and `featurekit bench` again"


def fit_row(archive: Archive, result: "BenchResult", standing: "Standing", jobs: int | None) -> Model:
    """The model still lacks its verdict."""
    plan = result.plan
    dataset = library.current(archive, plan.datasets[0], jobs)
    own = np.flatnonzero(plan.table["dataset"] == dataset.name)
    rows, y = _rows_now(plan, own, dataset), plan.y[own]
    about, seed = result.about, plan.scheme.seed
    if about.get("bench_version", 1) != BENCH_VERSION:
        raise FeaturekitError("the last bench was run by other classifier code; run `featurekit bench` again")
    specs, components = zip(*map(split_pca, about["fusions"][standing.cell.features]), strict=True)
    sets = [_unchanged(archive, spec, about, dataset, rows) for spec in specs]
    chosen = named(standing.cell.classifier)
    copies = 0 if chosen is NETWORK else about.get("augment", 0)

    codebooks, blocks = zip(*(_block(found, dataset, rows, copies, seed, jobs) for found in sets), strict=True)
    thumbnails = thumbnail_rows(archive).take(plan.table["key"][own].tolist())
    if chosen is NETWORK:
        scorer, scalings = _last_layer(archive, sets[0], plan.classes)
    else:
        kept = [count or about["pca"] for count in components]
        untested = [block[:0] for block in blocks]
        training = Fold(blocks, untested, np.tile(y, copies + 1), seed, kept)
        scorer, scalings = _learn(chosen, training, standing.params), training.scalings
    if standing.cell.status == NOT_CONVERGED:
        warnings.warn(f"in the bench, this classifier {standing.cell.note}", FeaturekitWarning, stacklevel=2)
    extractors = [found.extractor for found in sets if found.extractor]
    return Model(
        plan.classes,
        list(map(Part.pack, extractors, codebooks, scalings)),
        scorer,
        result.calibration(standing),
        Novelty.fit([block[: len(y)] for block in blocks], thumbnails, plan.groups[own], jobs),
        thumbnails.mean(axis=0).round().astype(np.uint8),
        _about(result, standing, y) | ({"mask_values": values} if (values := dataset.options.mask_values) else {}),
    )


def _learn(classifier: Classifier, training: Fold, params: Params) -> Scorer:
    from sklearn.exceptions import ConvergenceWarning  # ahead of the limit on threads, so that it covers SciPy's

    with single_threaded(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the bench has reported it, and `fit` does
        return learn(classifier, training, params)


def _last_layer(archive: Archive, found: FeatureSet, classes: list[str]) -> tuple[Scorer, list[Scaling]]:
    """A trained network's own softmax, over features that are left as they are."""
    layer = own_softmax(archive, found, classes)
    assert layer is not None
    weights, biases = layer
    ones = np.ones(len(weights), np.float32)
    return Linear(weights, biases), [Scaling(0 * ones, ones, None, 1.0)]


def choose_row(archive: Archive, result: "BenchResult", features: str | None, classifier: str | None) -> "Standing":
    def wanted(specs: list[str], name: str) -> bool:
        return (chosen is None or chosen == set(specs)) and (
            not classifier or classifier.strip().lower() == name.lower()
        )

    chosen = {member.name for member in named_fusions(archive, [features])[0]} if features else None
    fusions = result.about["fusions"]
    found = next((row for row in result.standings if wanted(fusions[row.cell.features], row.cell.classifier)), None)
    if found is None:
        scored = dict.fromkeys(row.cell.classifier for row in result.standings)
        raise SpecError(
            f"the last bench has no score for {' on '.join(filter(None, [classifier, features]))}; "
            f"bench it first, or choose from {some(fusions, 8)} and {some(scored, 11)}"
        )
    if not set(found.cell.classifier.split("+")) <= {*CLASSIFIERS, NETWORK.name}:
        raise FeaturekitError(
            f"{found.cell.classifier} is your own classifier, which only a pickle could hold; "
            "choose a built-in one with classifier= or -c"
        )
    return found


def _rows_now(plan: "Plan", own: Array, dataset: Dataset) -> list[int]:
    """Where the bench's images are in the dataset today. Their names may have changed, but nothing else."""
    today: dict[tuple[str, str], list[int]] = {}
    for row in reversed(range(len(dataset))):
        today.setdefault((dataset.keys[row], fold(dataset.labels[row])), []).append(row)
    rows, changed = [], []
    for at in own:
        if same := today.get((plan.table["key"][at], fold(plan.classes[plan.y[at]]))):
            rows.append(same.pop())
        else:
            changed.append(plan.table["id"][at])
    passed_over = {image for reason, ids in plan.left_out.items() if reason != "no label" for image in ids}
    unused = [dataset.ids[row] for (_, label), left in today.items() if label for row in left]
    if changed := sorted({*changed, *(image for image in unused if image not in passed_over)}):
        raise FeaturekitError(
            f"'{dataset.name}' has changed since the last bench: {len(changed)} images are new, gone, edited or "
            f"relabelled ({some(changed, 2)}); {_AGAIN}"
        )
    return rows


def _unchanged(archive: Archive, spec: str, about: dict[str, Any], dataset: Dataset, rows: list[int]) -> FeatureSet:
    """A pin does not help here: the model has to make the same features of new images."""
    found = feature_set(archive, parse(split_pin(spec)[0]))
    benched = about["sets"][spec]
    if about.get("encodings", {}).get(spec, found.identity) != found.identity and found.version == benched:
        raise FeaturekitError(f"the encoder of {spec} has changed since the last bench; run `featurekit bench` again")
    if found.version != benched:
        raise FeaturekitError(
            f"{spec} has changed: the last bench used version {benched}, and today's is {found.version}; {_AGAIN}"
        )
    if found.provided:
        run = archive.shelf(RUNS, run_names(archive)[-1]).get("needs") or {}
        used, keys = set(run["needs"]["rows"]), found.keys(dataset)
        if changed := [dataset.ids[row] for row in rows if keys[row] not in used]:
            raise FeaturekitError(f"the masks of {some(changed, 2)} have changed since the last bench; {_AGAIN}")
    return found


def _block(
    found: FeatureSet, dataset: Dataset, rows: list[int], copies: int, seed: int, jobs: int | None
) -> tuple[EncoderState, Array]:
    """The rows, followed by their augmented copies."""
    values = found.rows.take([*found.keys_at(dataset, rows), *chain(*found.copy_keys(dataset, rows, copies))])
    if (encoder := found.encoder) is None:
        return {}, values
    with single_threaded():
        codebook = encoder.fit(values[: len(rows)], seed)
    return codebook, encode_in_parallel(encoder, codebook, values, jobs)


def _about(result: "BenchResult", standing: "Standing", y: Array) -> dict[str, Any]:
    """The winner takes the bench's scores, which are corrected for choosing it and include any test data."""
    scores = result.scores if standing is result.winner else {"validation": standing.corrected}
    counts = Counter(y.tolist())
    return {
        "classifier": standing.cell.classifier,
        "params": standing.params,
        "estimator": str(standing.cell.description(standing.candidate)),
        "images": [counts[number] for number in range(len(result.plan.classes))],
        "scores": [{"on": name, **vars(found)} for name, found in scores.items()],
        "featurekit": version("featurekit"),
    }
