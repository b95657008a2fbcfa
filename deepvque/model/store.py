"""A model on disk: a folder with `model.json` and `weights.safetensors`. Reading either runs no code."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Meta, Struct

from deepvque import resources
from deepvque.errors import ModelError
from deepvque.features.architecture import Architecture, Tap
from deepvque.files import checksum, naming_failures, staged, taking_turns
from deepvque.model.regressor import QUALITY_SCALE, Regressor, Scale
from deepvque.model.timing import Playback, Pooling
from deepvque.video.weights import weighted_mean

FORMAT = 2  # it adds keys to format 1, and without them a model scores as it did
DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
_WAITING_FILE = "{name}.{checksum}.new"  # while a model is being saved
_CHECKSUMS_KEY = "checksums"
_FREE_KEYS = ("name", "training", _CHECKSUMS_KEY)  # they decide no score, and may be edited
_OPTIONAL_KEYS = ("playback", "pooling")  # a model without one is stored and hashed as if there were no such key
_HASH_DIGITS = 16  # 64 bits tell models apart, and still fit in a line of a report
_MAX_NESTING = 50  # ours has 7 levels; a few hundred could be read, but not sent to a worker


class Description(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    architecture: Architecture
    regressor: Regressor | None = None  # a pretrained encoder has none yet
    scale: Scale = QUALITY_SCALE
    # Each regressor input is multiplied by (3 / viewing distance) to its exponent. Without any, the distance is fixed.
    viewing_exponents: tuple[Annotated[float, Meta(ge=0, le=8)], ...] = ()
    playback: Playback | None = None  # without it, a held picture is compared with each source frame that it hides
    pooling: Pooling | None = None  # without it, the regressor's inputs are averaged over the whole video
    training: dict[str, Any] = {}  # what it saw, for people and for `evaluate`; it changes no score


class _Checksums(Struct, forbid_unknown_fields=True):
    description: str
    weights: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]  # it becomes part of a path


class _Version(Struct):
    format: int


@dataclass(frozen=True, eq=False)
class Model:
    description: Description
    weights: dict[str, np.ndarray]

    @cached_property
    def encoder_hash(self) -> str:
        """Of everything that decides the measurements."""
        architecture = self.description.architecture
        digest = hashlib.sha256(msgspec.json.encode(architecture))
        for name in sorted(self.weights if architecture.backbone else architecture.weight_shapes()):
            digest.update(self.weights[name].astype("<f4").tobytes())
        return digest.hexdigest()[:_HASH_DIGITS]

    @cached_property
    def hash(self) -> str:
        """Of everything that decides a score."""
        description = self.description
        parts = self.encoder_hash, description.regressor, description.scale, description.viewing_exponents
        optional = [part for key in _OPTIONAL_KEYS if (part := getattr(description, key))]
        return hashlib.sha256(msgspec.json.encode([*parts, *optional])).hexdigest()[:_HASH_DIGITS]

    def tap_exponent(self, tap: Tap) -> float:
        """A masked distance is the tap's error to this power."""
        return float(self.weights[f"distance.{tap.name}.exponent"][0])

    def average(self, inputs: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """From the regressor's inputs for each frame, and its time on screen, to those for the whole video."""
        weights = np.ones(len(inputs)) if weights is None else weights
        return weighted_mean(inputs**self.time_norms, weights) ** (1 / self.time_norms)

    @cached_property
    def time_norms(self) -> np.ndarray:
        """For each of the regressor's inputs, the power to which it is raised while it is averaged over time."""
        architecture = self.description.architecture
        if not architecture.time_norm:
            return np.ones(len(architecture.input_names()))
        # MS-SSIM's loss is already a squared error.
        exponents = [2.0, *map(self.tap_exponent, architecture.taps())]
        return np.maximum(architecture.time_norm / np.array(exponents), 1)


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in resources.MODELS.glob(f"*/{DESCRIPTION_FILE}"))


def load_model(model: str | os.PathLike[str] | Model) -> Model:
    """A shipped model by name, or a model's folder. `./default` is a folder, and so is any `Path`."""
    if isinstance(model, Model):
        return model
    folder = resources.MODELS / model if isinstance(model, str) and model in shipped_names() else Path(model)
    if not (folder / DESCRIPTION_FILE).is_file():
        names = ", ".join(shipped_names())
        raise ModelError(f"no model {os.fspath(model)!r}: give one of {names}, or a folder with a {DESCRIPTION_FILE}")
    try:
        return _read(folder)
    except RecursionError:
        raise ModelError(f"the model in {folder} is damaged: {DESCRIPTION_FILE} is nested too deeply") from None
    except (OSError, ValueError, TypeError, KeyError, msgspec.MsgspecError, safetensors.SafetensorError) as error:
        raise ModelError(f"the model in {folder} is damaged: {error}") from error


def _read(folder: Path) -> Model:
    text = (folder / DESCRIPTION_FILE).read_bytes()
    version = msgspec.json.decode(text, type=_Version).format
    if not 1 <= version <= FORMAT:
        raise ModelError(f"{folder} has model format {version} and this release reads 1 to {FORMAT}: upgrade deepvque")
    document = msgspec.json.decode(text)
    _check_nesting(document)
    checksums = msgspec.convert(document.pop(_CHECKSUMS_KEY, None), _Checksums | None)
    weights = _read_weights(folder, checksums)
    if (folder / DESCRIPTION_FILE).read_bytes() != text:  # another run has just replaced the model
        return _read(folder)
    model = Model(msgspec.convert(document, Description), safetensors.numpy.load(weights))
    _check(model)
    if checksums:
        _compare(WEIGHTS_FILE, checksum(weights), checksums.weights)
        _compare(DESCRIPTION_FILE, _description_checksum(text), checksums.description)
    return model


def _read_weights(folder: Path, checksums: _Checksums | None) -> bytes:
    if checksums:
        with suppress(FileNotFoundError):
            return (folder / _WAITING_FILE.format(name=WEIGHTS_FILE, checksum=checksums.weights)).read_bytes()
    return (folder / WEIGHTS_FILE).read_bytes()


def _check_nesting(value: object, level: int = 0) -> None:
    if level > _MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_nesting(part, level + 1)


def _description_checksum(text: bytes) -> str:
    """Of the values, so that it survives a tool that indents, sorts the keys or writes 1.0 as 1."""
    deciding = {key: value for key, value in json.loads(text, parse_int=float).items() if key not in _FREE_KEYS}
    return checksum(json.dumps(deciding, sort_keys=True).encode())


def _compare(name: str, found: str, stored: str) -> None:
    if found != stored:
        raise ValueError(
            f"{name} does not match its checksum. Restore it, or, if you changed it on purpose, "
            f'remove "{_CHECKSUMS_KEY}" from {DESCRIPTION_FILE}'
        )


def _check(model: Model) -> None:
    """The kernels check no bounds, so nothing that disagrees with the description may reach them."""
    architecture = model.description.architecture
    regressor = model.description.regressor
    for name, shape in architecture.weight_shapes().items():
        array = model.weights.get(name)
        if array is None or array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name} should be finite numbers of shape {shape}")
        if name.startswith("distance.") and array.min() <= 0:
            raise ValueError(f"{name} should be positive")
    if len(model.description.viewing_exponents) not in (0, len(architecture.input_names())):
        raise ValueError("it should have a viewing exponent for each input of its regressor")
    if regressor and regressor.input_count != len(architecture.input_names()):
        raise ValueError(f"its regressor should have {len(architecture.input_names())} inputs")


def save_model(model: Model, folder: Path) -> None:
    """Write the model's two files into `folder`, which at every moment holds its old model or the new one, whole.

    Both are first written under other names. Renaming the description is the step that changes the model, because
    `load_model` looks for the weights that it names under either name.
    """
    _check(model)
    weights = safetensors.numpy.save(model.weights)
    fields = msgspec.to_builtins(model.description)
    document = {key: value for key, value in fields.items() if value is not None or key not in _OPTIONAL_KEYS}
    document[_CHECKSUMS_KEY] = _Checksums(_description_checksum(msgspec.json.encode(document)), checksum(weights))
    text = msgspec.json.format(msgspec.json.encode(document)) + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    with taking_turns(folder):
        try:
            _write_waiting(folder, WEIGHTS_FILE, weights)
            _write_waiting(folder, DESCRIPTION_FILE, text).replace(folder / DESCRIPTION_FILE)
        finally:
            _settle_waiting(folder)


def _write_waiting(folder: Path, name: str, content: bytes) -> Path:
    path = folder / _WAITING_FILE.format(name=name, checksum=checksum(content))
    with naming_failures(folder / name, path.name), staged(path) as draft:
        draft.write_bytes(content)
    return path


def _settle_waiting(folder: Path) -> None:
    """The weights that the description names take their place. Any other waiting file is from a save that failed."""
    description = folder / DESCRIPTION_FILE
    text = description.read_bytes() if description.exists() else b""
    for waiting in folder.glob(_WAITING_FILE.format(name="*", checksum="[0-9a-f]" * 64)):
        name, its_checksum, _ = waiting.name.rsplit(".", 2)
        if name == WEIGHTS_FILE and its_checksum.encode() in text:
            waiting.replace(folder / WEIGHTS_FILE)
        elif name in (WEIGHTS_FILE, DESCRIPTION_FILE):
            waiting.unlink()
