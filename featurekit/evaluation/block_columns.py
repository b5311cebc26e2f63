"""The names of a block's columns, for reporting which ones were selected or mattered."""

from collections.abc import Sequence
from typing import NamedTuple

from ..features import registry
from ..features.catalogue import FeatureSet, GivenSet
from ..features.table_columns import TableEncoder
from .grid_inputs import Block
from .plan import Split


class ColumnNames(NamedTuple):
    """The columns that a block has in one split."""

    columns: list[str]
    variables: list[str]
    """What each column measures. The indicators of one column of a table share their variable."""


def has_fixed_columns(stored: FeatureSet) -> bool:
    """Return False if a column means something else in each split, as a visual word or a fold's network does."""
    encoder = stored.encoder
    if encoder and encoder.learns and not isinstance(stored, GivenSet):
        return False
    return not (stored.extractor and stored.extractor.training())


def is_network(stored: FeatureSet) -> bool:
    """Return True for the features of a neural network."""
    return stored.name in registry.extractor_names() and registry.extractor_class(stored.name).family == "network"


def names_in_splits(stored: FeatureSet, block: Block, splits: Sequence[Split]) -> list[ColumnNames]:
    """Name a block's columns in each split. A table's categories are those of the split's training images."""
    encoder = block.encoder
    if not isinstance(encoder, TableEncoder):
        names = stored.columns() or list(map(str, range(block.width())))
        return [ColumnNames(names, names)] * len(splits)
    cells = block.load()
    named = []
    for split in splits:
        state = encoder.fit([cells[row] for row in split.train], 0)
        widths = (encoder.is_number(state, at) + len(encoder.categories(state, at)) for at in range(len(encoder.names)))
        variables = [name for name, width in zip(encoder.names, widths, strict=True) for _ in range(width)]
        named.append(ColumnNames(encoder.columns(state), variables))
    return named
