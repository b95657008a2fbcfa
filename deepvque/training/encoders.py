"""Choosing the network whose features a new regressor reads."""

import os
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from deepvque.errors import InputError
from deepvque.features.architecture import Backbone
from deepvque.files import as_utf8
from deepvque.model import Description, Model, load_model


def with_distance(encoder: str | os.PathLike[str] | Model, distance: Literal["l1", "l2"]) -> Model:
    """The same encoder under another plain distance, without the regressor that was fitted to the old one."""
    model = load_model(encoder)
    description = model.description
    if description.architecture.distance == "masked":
        raise InputError(f"{description.name} has a learned distance: --distance is for plain encoders, such as paper")
    architecture = replace(description.architecture, distance=distance)
    return Model(replace(description, architecture=architecture, regressor=None), model.weights)


def backbone_encoder(backbone: Backbone, weights: Path) -> Model:
    """C3D or R3D-18 in the autoencoder's place, with the weights of a file that the user supplies."""
    from deepvque.features.torch.backbones import architecture_of, read_weights

    description = Description(
        name=backbone, architecture=architecture_of(backbone), training={"backbone_weights": as_utf8(weights.name)}
    )
    return Model(description, read_weights(backbone, weights))
