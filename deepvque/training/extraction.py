"""The regressor's inputs for a dataset: choosing the network that gives them, and measuring every pair."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from deepvque.datasets.items import BadRowsError, Item, RowProblem
from deepvque.errors import InputError
from deepvque.features.architecture import Backbone
from deepvque.files import as_utf8
from deepvque.jobs.runner import Pair, Runner, Wanted
from deepvque.model import Description, Model, load_model
from deepvque.peers import NO_PEERS, Peers
from deepvque.scoring.devices import CPU
from deepvque.scoring.rows import Features
from deepvque.scoring.score import playback_factor, scorer, video_inputs


class Means(NamedTuple):
    """Over each pair's frames, with a row for each pair."""

    inputs: np.ndarray  # the regressor's, averaged as a model without a pooling rule averages them
    playback: np.ndarray  # the factor
    peers: dict[str, np.ndarray]  # NaN where a peer cannot run


class _Summary(NamedTuple):
    of_model: np.ndarray | float
    peers: dict[str, float | None]
    warnings: tuple[str, ...]


class Extraction(Runner):
    """The runner, for rated datasets. They need every pair, so any that fail are named once the others are done."""

    def regressor_inputs(self, items: Sequence[Item], encoder: Model) -> np.ndarray:
        return self.means(items, encoder).inputs

    def means(self, items: Sequence[Item], encoder: Model | None, peers: Peers = NO_PEERS) -> Means:
        def factor_and_inputs(features: Features) -> np.ndarray:
            if not encoder:
                return np.ones(1)
            return np.append(playback_factor(encoder, features), video_inputs(encoder, features))

        rows, by_peer = self._summaries(items, encoder, peers, factor_and_inputs)
        return Means(rows[:, 1:], rows[:, 0], by_peer)

    def scores(
        self, items: Sequence[Item], model: Model, viewing_distance: float, peers: Peers = NO_PEERS
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Those that `deepvque.score` gives, and the peers' means."""
        to_result = scorer(model, None, viewing_distance)
        return self._summaries(items, model, peers, lambda features: to_result(features).score)

    def _summaries(
        self,
        items: Sequence[Item],
        encoder: Model | None,
        peers: Peers,
        of_model: Callable[[Features], np.ndarray | float],
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        def summarise(features: Features) -> _Summary:
            means = {name: features.peer_mean(name) for name in peers.names}
            return _Summary(of_model(features), means, features.report.warnings)

        pairs = [Pair(item.reference, item.distorted, item.options) for item in items]
        device = self.device_for(encoder, pairs) if encoder else CPU
        rows = []
        problems = []
        for item, answer in zip(items, self.run(pairs, Wanted(encoder, device, peers), summarise), strict=True):
            if isinstance(answer, InputError):
                problems.append(RowProblem(f"{item.origin}: {answer}", item.line))
            else:
                rows.append(answer)
        if problems:
            raise BadRowsError(problems)
        for item, row in zip(items, rows, strict=True):
            for warning in row.warnings:
                self.warn(f"{item.origin}: {warning}")
        by_peer = {name: np.array([row.peers[name] for row in rows], float) for name in peers.names}
        return np.array([row.of_model for row in rows]), by_peer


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
