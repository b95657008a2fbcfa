"""The constants by which a model judges time. `deepvque.scoring.playback` and `moments` apply them."""

from typing import Annotated

from msgspec import Meta, Struct

# The bounds lie far beyond any fit, and keep every power finite.
_Amount = Annotated[float, Meta(gt=0, le=1e4)]
_Exponent = Annotated[float, Meta(gt=0, le=4)]


class Judder(Struct, frozen=True, forbid_unknown_fields=True):
    """The cost of pictures that stay longer than the source's do."""

    weight: _Amount
    exponent: _Exponent  # of the seconds that a picture stays
    half_motion: _Amount  # the missed motion, in squared 8-bit levels, at which judder costs half


class Waiting(Struct, frozen=True, forbid_unknown_fields=True):
    """The cost of freezes and stalls, by their share of the video's length."""

    weight: _Amount
    onset_seconds: _Amount  # what each adds to its own seconds, once it is long enough to notice
    added_seconds: _Amount  # to the video's length, since a stall in a very short clip is still one stall


class Playback(Struct, frozen=True, forbid_unknown_fields=True):
    judder: Judder
    waiting: Waiting
    worst_score: float = 0.0  # that bad playback takes the pictures' score towards


class Pooling(Struct, frozen=True, forbid_unknown_fields=True):
    """The regressor scores each moment of this length, and the rule pools the points that they lose."""

    moment_seconds: Annotated[float, Meta(ge=0.01, le=60)]
    rule: str  # as `deepvque.pool` takes it
