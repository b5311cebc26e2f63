"""`featurekit list`"""

import click

from ..support.display import table
from .common import emit, json_option


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the extractors, with their keys and sizes, and the classifiers."""
    from .plugins import offerings

    data = offerings()
    extractors = [
        [
            found["name"],
            found["family"],
            found["columns"] or "",
            found["size"],
            " ".join(f"{key}={value}" for key, value in found["keys"].items()),
            found["summary"],
        ]
        for found in data["extractors"]
    ]
    classifiers = [
        [name, " ".join(f"{key}={values}" for key, values in grid.items())]
        for name, grid in data["classifiers"].items()
    ]
    sections = [
        table(["extractor", "family", "columns", "size", "own keys", "what it is"], extractors),
        "Every extractor takes size, contrast=minmax|none|equalize|clahe, region=inside|outside and "
        f"mask={'|'.join(data['masks'])}|PATH.",
        "\n".join(f"Group {name}: {' '.join(members)}" for name, members in data["groups"].items()),
        table(["classifier", "search"], classifiers),
        "Also: mlp-deep+NAME puts a classifier on that perceptron's last hidden layer, and network is the softmax of "
        "a network from `train cnn`.",
    ]
    emit(data, "\n\n".join(sections), as_json=as_json)
