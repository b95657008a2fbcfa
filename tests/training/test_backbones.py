import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import deepvque
from deepvque.errors import ModelError
from deepvque.features.torch import backbones
from deepvque.training.extraction import backbone_encoder
from deepvque.video import read_pictures
from tests.clips import ffmpeg, moving_frames, write_picture

# As in the PyTorch ports of the Sports-1M network.
C3D_LAYERS = {"1": 64, "2": 128, "3a": 256, "3b": 256, "4a": 512, "4b": 512, "5a": 512, "5b": 512}


def c3d_state(layers):
    torch.manual_seed(0)
    state = {"fc8.bias": torch.zeros(487)}
    for (name, channels), inputs in zip(layers.items(), [3, *layers.values()], strict=False):
        state[f"conv{name}.weight"] = torch.randn(channels, inputs, 3, 3, 3) * (2 / 27 / inputs) ** 0.5
        state[f"conv{name}.bias"] = torch.zeros(channels)
    return state


@pytest.fixture
def thin_c3d(monkeypatch):
    """Random weights for a C3D with few channels and small frames, because the real one takes seconds a volume."""
    monkeypatch.setattr(backbones, "_C3D_STAGES", [dict.fromkeys(stage, 4) for stage in backbones._C3D_STAGES])
    monkeypatch.setattr(backbones, "ROWS", 24)
    monkeypatch.setattr(backbones, "COLUMNS", 33)
    return c3d_state(dict.fromkeys(C3D_LAYERS, 4))


def test_c3d_has_the_published_layers():
    with torch.device("meta"):
        expected = {name: tensor.shape for name, tensor in c3d_state(C3D_LAYERS).items() if name != "fc8.bias"}
    assert {name: tensor.shape for name, tensor in backbones.empty_network("c3d").state_dict().items()} == expected


def test_train_gives_a_model_that_score_uses(thin_c3d, command, rated_pictures, tmp_path):
    torch.save(thin_c3d, tmp_path / "c3d.pickle", _use_new_zipfile_serialization=False)
    options = "--backbone", "c3d", "--backbone-weights", tmp_path / "c3d.pickle", "--threads", 1, "--splits", 1
    row = json.loads(command("train", rated_pictures, "-o", tmp_path / "m", "--json", "-", *options)[1])["predictions"][
        0
    ]
    result = deepvque.score(row["reference"], row["distorted"], model=tmp_path / "m")
    assert result.score == pytest.approx(row["predicted"])
    assert result.feature_distance > 0
    assert deepvque.score(row["reference"], row["reference"], model=tmp_path / "m").feature_distance == 0
    safetensors.torch.save_file({"conv1.bias": torch.zeros(4)}, tmp_path / "m" / "weights.safetensors")
    description = json.loads((tmp_path / "m" / "model.json").read_text())
    del description["checksums"]  # as in a model stored before there were any
    (tmp_path / "m" / "model.json").write_text(json.dumps(description))
    with pytest.raises(ModelError, match=r"damaged: conv1\.weight is missing"):
        deepvque.score(row["reference"], row["distorted"], model=tmp_path / "m")


def test_the_hash_follows_the_weights_and_not_the_file(thin_c3d, tmp_path):
    safetensors.torch.save_file(thin_c3d, tmp_path / "a.safetensors")
    torch.save({"state_dict": {f"module.{name}": tensor for name, tensor in thin_c3d.items()}}, tmp_path / "b.pt")
    torch.save(thin_c3d | {"conv1.bias": torch.ones(4)}, tmp_path / "c.pt")
    first, same, other = (backbone_encoder("c3d", path).encoder_hash for path in sorted(tmp_path.iterdir()))
    assert first == same != other


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: dict(list(state.items())[:-1]), r"conv5b\.bias is missing"),
        (lambda state: state | {"conv2.bias": torch.zeros(5)}, r"conv2\.bias should be .* shape \(4,\)"),
        (lambda state: state | {"conv2.bias": torch.full((4,), torch.nan)}, "should be finite"),
        (lambda state: state | {"bn1.bias": torch.zeros(4)}, r"bn1\.bias is not part"),
        (lambda state: list(state), "holds no state dict"),
        (lambda state: state | {"an object": Path()}, "not a file of plain weights"),
    ],
)
def test_wrong_weights_are_refused(thin_c3d, tmp_path, change, message):
    torch.save(change(thin_c3d), tmp_path / "weights.pt")
    with pytest.raises(ModelError, match=message):
        backbones.read_weights("c3d", tmp_path / "weights.pt")


def test_the_network_sees_the_pictures_rgb():
    frames = moving_frames(1, backbones.COLUMNS, backbones.ROWS)
    (picture,) = read_pictures(frames)
    assert np.abs(backbones.network_rgb(picture).transpose(1, 2, 0) * 255 - frames[0]).mean() < 2


def test_the_network_sees_rgb_under_the_files_own_matrix(tmp_path):
    red = np.full((1, 64, 96, 3), (200, 30, 30), np.uint8)
    bt709 = ffmpeg(
        "-i",
        write_picture(tmp_path / "a.png", red[0]),
        "-vf",
        "scale=out_color_matrix=bt709,format=yuv420p",
        tmp_path / "a.mp4",
    )
    (picture,) = read_pictures(bt709)
    assert backbones.network_rgb(picture)[:, 0, 0] * 255 == pytest.approx(red[0, 0, 0], abs=3)


def test_r3d_18_gives_torchvisions_features(tmp_path, monkeypatch):
    video = pytest.importorskip("torchvision.models.video")
    monkeypatch.setattr(backbones, "ROWS", 24)
    monkeypatch.setattr(backbones, "COLUMNS", 33)
    network, frames, outputs = video.r3d_18().eval(), moving_frames(16, 33, 24), []
    torch.save(network.state_dict(), tmp_path / "r3d.pth")
    model = backbone_encoder("r3d-18", tmp_path / "r3d.pth")
    ours = backbones.BackboneExtractor(model.description.architecture, model.weights)._features(
        [*read_pictures(frames)]
    )
    preset = video.R3D_18_Weights.KINETICS400_V1.transforms(crop_size=(24, 33), resize_size=(24, 33))
    network.layer4.register_forward_hook(lambda module, given, output: outputs.append(output.detach()))
    network(preset(torch.from_numpy(frames).permute(0, 3, 1, 2))[None])
    assert np.abs(ours - outputs[0][0].numpy()).mean() < 0.05 * ours.mean()
