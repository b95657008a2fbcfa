"""The examples as columns, with their labels as harm: a scale that is about linear in the logarithm of damage."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import zscore

from train.data.damage import ENCODES
from train.data.examples import Example
from train.fit.distance import Samples

# Harm is the logarithm of the distance to these scores. They lie just past the ends of each scale, so it is finite.
_PAST_BEST_QUALITY, _PAST_WORST_QUALITY = 108, -15
_PAST_BEST_VMAF, _PAST_BEST_DISTS = 103, -0.02
_VMAF_SAY_ON_CLIPS = 0.5  # VMAF v1's, against NEG's: by `eval.accuracy.encodes` the two beat either alone


class ExampleTable:
    """A column for each field of `Example`, in which `plain` is a row's number."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.samples = Samples([example.sample for example in examples])
        self.kind = np.array([example.kind for example in examples])
        self.content = np.array([example.content for example in examples])
        self.distortion = np.array([example.distortion for example in examples])
        self.scene = np.array([example.scene for example in examples])
        self.quality = np.array([example.quality for example in examples])
        self.teachers = np.array([example.teachers for example in examples])
        self.bounds = np.array([example.bounds for example in examples])
        self.gap = np.array([example.gap for example in examples])
        row_of = {example.name: row for row, example in enumerate(examples)}
        self.plain = np.array([row_of[example.plain or example.name] for example in examples])

        clips = self.kind == "clips"
        stills = self.kind == "stills"
        self.is_video = ~stills & np.isnan(self.quality)
        self.is_encode = clips & np.isin(self.distortion, [*ENCODES, "rescale"])
        self.teacher_harm = np.full(self.teachers.shape, np.nan)
        self.teacher_harm[clips] = _teacher_harm(self.teachers[clips], _PAST_BEST_VMAF)
        self.teacher_harm[stills] = _teacher_harm(self.teachers[stills], _PAST_BEST_DISTS)
        self.harm = np.log((_PAST_BEST_QUALITY - self.quality) / (self.quality - _PAST_WORST_QUALITY))
        self.harm[clips] = _harm_of_clips(self.teacher_harm[clips])
        self.harm[stills] = _harm_of_stills(self.teacher_harm[stills], self.scene[stills])


def _teacher_harm(labels: np.ndarray, past_best_of_other: float) -> np.ndarray:
    """A column for VMAF and one for the other teacher, with the same mean and spread."""
    return zscore(np.log(np.abs((_PAST_BEST_VMAF, past_best_of_other) - labels)))


def _harm_of_clips(teacher_harm: np.ndarray) -> np.ndarray:
    by_vmaf, by_neg = teacher_harm.T
    return by_vmaf + (1 - _VMAF_SAY_ON_CLIPS) * (by_neg - by_vmaf)


def _harm_of_stills(teacher_harm: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """DISTS orders a scene's stills. It is harsh on every copy of a plain scene, so VMAF orders the scenes."""
    by_vmaf, by_dists = teacher_harm.T
    _, scene = np.unique(scenes, return_inverse=True)
    mean_dissent = np.bincount(scene, by_dists - by_vmaf) / np.bincount(scene)
    return by_dists - mean_dissent[scene]
