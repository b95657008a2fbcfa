"""Which stretches of a long source stand for it, and what they say of the whole encode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.model import Model
from deepvque.scoring.moments import rule_of
from deepvque.scoring.pooling import parse_rule, pool_each
from deepvque.scoring.score import regressor_of
from deepvque.video.weights import evenly_timed

# Shots differ by about a quarter in the points that they lose, so many short samples say more than a few long ones.
SAMPLES = 36
FEW_SAMPLES = 6
_SAMPLED_SHARE = 0.24  # of the source, within these lengths:
_SHORTEST_SECONDS, _LONGEST_SECONDS = 2, 6
_FEWEST_FRAMES = 48
# A sample's keyframe is better than that frame would be in the whole encode. Its last frames are worse, because the
# encoder sees that nothing will lean on them. So neither end is scored.
_LEAD_FRAMES, _TAIL_FRAMES = 4, 8
_USUAL_KEYFRAME_FRAMES = 200  # from one keyframe to the next, in a whole encode
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Plan:
    """`few` are among `many`. Without `many`, all of the source takes its place; without `few`, it is short."""

    few: Sequence[range]
    many: Sequence[range]


def plan_samples(frame_count: int, fps: float) -> Plan:
    seconds = min(max(_SAMPLED_SHARE * frame_count / fps / SAMPLES, _SHORTEST_SECONDS), _LONGEST_SECONDS)
    length = max(round(seconds * fps), _FEWEST_FRAMES)
    if 2 * SAMPLES * length <= frame_count:
        many = _spread(SAMPLES, length, frame_count)
        step = SAMPLES // FEW_SAMPLES
        return Plan(many[step // 2 :: step], many)
    return Plan(_spread(FEW_SAMPLES, length, frame_count) if 3 * FEW_SAMPLES * length <= frame_count else (), ())


def _spread(count: int, length: int, frame_count: int) -> list[range]:
    """One in each equal part. Its place there varies, or a source that repeats itself could show them all the same."""
    part = frame_count / count
    starts = (int(number * part + (0.5 + number * _GOLDEN) % 1 * (part - length)) for number in range(count))
    return [range(start, start + length) for start in starts]


def scored_part(frames: int) -> range:
    """Of a sample. All of it, if a damaged source has left it short."""
    return range(_LEAD_FRAMES, frames - _TAIL_FRAMES) if frames > 2 * (_LEAD_FRAMES + _TAIL_FRAMES) else range(frames)


def frame_bytes_of(packet_bytes: Sequence[int]) -> float:
    """What a sample's frames would take on average in the whole encode, which has far fewer keyframes."""
    keyframe, *others = packet_bytes
    return keyframe / _USUAL_KEYFRAME_FRAMES + float(np.mean(others[:-_TAIL_FRAMES] or packet_bytes))


def best_score(model: Model) -> float:
    """That of identical video."""
    return float(regressor_of(model).predict(np.zeros(len(model.time_norms))))


def pooled_loss(model: Model, losses: Sequence[float], seconds: Sequence[float]) -> float:
    """By the model's own rule: bad moments may count for more than good ones, and so a mean would flatter."""
    in_time = evenly_timed(np.array(losses), np.array(seconds) / min(seconds))
    rule = rule_of(model) or parse_rule("mean")
    return float(pool_each(in_time, [rule], fps=len(in_time) / sum(seconds), lower_is_better=True)[0])
