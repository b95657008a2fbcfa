"""How the files beside this one were made. They stand for what users have stored, so never make them again.

It runs on release 0.1.0 (commit 97576d6), in an empty folder: PYTHONPATH=RELEASE python .../write.py
"""

import json
import shutil
from pathlib import Path

import numpy as np
from clips import write_clips
from deepvque.measuring import measure
from msgspec.structs import replace

import deepvque
from deepvque.features.architecture import Architecture, Layer, Stream, Texture
from deepvque.model import Description, Model, MonotoneRegressor, RbfRegressor, Scale, save_model
from deepvque.training import pretraining

HERE = Path(__file__).parent
SMALL = {"lines": 48, "volume_frames": 2, "volume_side": 16}
PLAIN = Architecture(
    **SMALL,
    enlarge=False,
    native_ms_ssim=True,
    streams=(Stream("luma", ("y",), (Layer(16, (2, 3, 3), (2, 2, 2), negative_slope=0.2),)),),
    distance="l2",
)
BLOCKS = (Layer(16, (2, 2, 2), (2, 2, 2)),)
MASKED = Architecture(
    **SMALL,
    enlarge=True,
    native_ms_ssim=False,
    streams=(Stream("luma", ("y",), BLOCKS), Stream("chroma", ("u", "v"), BLOCKS, reduction=2)),
    distance="masked",
    fine_step=3,
    coarse_ms_ssim=True,
    textures=(Texture("luma.0", (1, 2, 2), alone=True),),
    time_norm=1.5,
)


def keep_checkpoint(done, total):
    if done == total // 2:
        shutil.copy("encoder/checkpoint.safetensors", HERE)


def masked_weights():
    random = np.random.default_rng(0)
    sizes = {"masking": 0.05, "floor": 0.1, "threshold": 0.01, "damping": 0.02, "norm": 3}
    weights = {}
    for name, shape in MASKED.weight_shapes().items():
        if name.startswith("distance."):
            weights[name] = sizes.get(name.split(".")[-1], 1) * random.uniform(0.7, 1.3, shape)
        else:
            weights[name] = random.normal(0, 0.3, shape)
    return {name: array.astype(np.float32) for name, array in weights.items()}


source, *copies = clips = write_clips(Path())
pretraining.CHECKPOINT_SECONDS = 0
encoder = pretraining.pretrain(clips, Path("encoder"), PLAIN, steps=6, device="cpu", progress=keep_checkpoint)
monotone = MonotoneRegressor(powers=(0.5, 1), weights=(2, 9), steepness=1.3, best=100, worst=0)
rbf = RbfRegressor((0.25, 0.25), (0.3, 0.4), ((0.5, 0.6), (1.6, 1.2)), (-30, 35), 50)
dmos = Scale(name="dmos", higher_is_better=False)
models = {
    "encoder": encoder,
    "l2-monotone": Model(replace(encoder.description, name="l2-monotone", regressor=monotone), encoder.weights),
    "l1-rbf": Model(
        Description(name="l1-rbf", architecture=replace(PLAIN, distance="l1"), regressor=rbf, scale=dmos),
        encoder.weights,
    ),
    "masked-monotone": Model(
        Description(
            name="masked-monotone",
            architecture=MASKED,
            regressor=replace(monotone, powers=(0.5, 1, 1, 1), weights=(1, 0.2, 0.3, 0.4)),
            viewing_exponents=(0.3, 0.5, 0.9, 0.7),
        ),
        masked_weights(),
    ),
}
expected = {}
for name, model in models.items():
    save_model(model, HERE / name)
    model = deepvque.load_model(HERE / name)
    inputs = [model.average(measure(source, copy, model).inputs).tolist() for copy in copies]
    expected[name] = {"hash": model.hash, "inputs": inputs}
    if model.description.regressor:
        expected[name]["scores"] = [deepvque.score(source, copy, model=model).score for copy in copies]
result = deepvque.score(source, copies[1], model=HERE / "masked-monotone", viewing_distance=2)
(HERE / "result.json").write_text(result.to_json() + "\n")
(HERE / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
