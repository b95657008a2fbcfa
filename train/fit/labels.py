"""The examples as columns, with their labels on scales that are about linear in the logarithm of damage."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import zscore

from train.data.damage import ENCODES
from train.data.examples import Example
from train.fit.distance_model import Samples

# For each model-labelled kind: scores just past the best that VMAF and the other teacher give, and VMAF's say.
# On AVT-VQDB-UHD-1's encodes viewers side with VMAF against MS-SSIM, and ColorVideoVDP ranks ours much as MS-SSIM does.
_TEACHERS = {"clips": ((103, 10.15), 0.7), "stills": ((103, -0.02), 0.55)}


class Examples:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.samples = Samples([example.sample for example in examples])
        self.kind, self.content, self.distortion, self.scene, self.quality, self.teachers, self.shares, self.ceiling = (
            np.array([getattr(example, name) for example in examples])
            for name in ("kind", "content", "distortion", "scene", "quality", "teachers", "shares", "ceiling")
        )
        row_of = {example.name: row for row, example in enumerate(examples)}
        self.plain = np.array([row_of[example.plain or example.name] for example in examples])
        self.is_encode = (self.kind == "clips") & np.isin(self.distortion, [*ENCODES, "rescale"])
        self.harm = np.log((108 - self.quality) / (self.quality + 15))
        self.teacher_harm = np.full(self.teachers.shape, np.nan)
        for kind, (tops, say) in _TEACHERS.items():
            rows = self.kind == kind
            by_vmaf, by_other = self.teacher_harm.T[:, rows] = zscore(np.log(np.abs(tops - self.teachers[rows]))).T
            dissent = by_other - by_vmaf
            if kind == "stills":  # DISTS is harsh on every copy of a plain scene, so it has no say between scenes
                _, scene = np.unique(self.scene[rows], return_inverse=True)
                dissent -= (np.bincount(scene, dissent) / np.bincount(scene))[scene]
            self.harm[rows] = by_vmaf + (1 - say) * dissent
