"""A distorted video that outlasts the reference, because it stalled where too little moves afterwards to show that."""

from deepvque.video.align.time.evidence import STILL
from deepvque.video.align.time.motion import FEW_CHANGES, VISIBLE_MOTION, share_followed
from deepvque.video.align.time.timeline import TimedFrame, Timeline, are_unlike, distance

_SHORTEST_SECONDS = 0.2  # a few frames more are as likely a reference that was cut short
_LONGEST_SECONDS = 30.0  # its pictures all wait, mostly on disk, until its end is seen
_RESUMED_SECONDS = 0.4  # at most; with more of the video after it, a stall is found where it lies
_USUAL_SPREAD = 1.25  # of the difference, between frames of a held picture
_ASTRAY_RATIO = 4.0  # of the difference; with `_ASTRAY_COST`, more than a keyframe or a spinner explains
_ASTRAY_COST = 10.0  # in squared 8-bit levels
_HIDDEN_SHARE = 0.25  # of a picture's error; motion below that is lost in it


def waiting_frames(reference: Timeline, distorted: Timeline, paired: TimedFrame, first: TimedFrame) -> list[TimedFrame]:
    """The frames past the reference's end, if they only wait and then end on its last picture. Otherwise none."""
    if not distorted.has_picture(first):  # a search for a delay has read past it
        return []
    source = reference.frames[-1]
    tail = _tail(distorted, first.index, source)
    seconds = distorted.end()[0] - reference.end()[1]
    if not tail or seconds < _SHORTEST_SECONDS or are_unlike(tail[-1], source):
        return []
    # More of the same shot would move ever further from the reference's last frame.
    error = distance(tail[-1], source)
    if error > _USUAL_SPREAD * max(distance(frame, source) for frame in tail[: len(tail) // 2 + 1]) + STILL:
        return []
    # Had the video fallen behind earlier, and unnoticed, it would now play the end of the source.
    earlier = reference.on_screen_at(source.time - seconds)
    if distance(earlier, source) < max(VISIBLE_MOTION, _HIDDEN_SHARE * min(error, distance(paired, source))):
        return tail
    held = distorted.on_screen_at(tail[-1].time - min(_RESUMED_SECONDS, seconds / 2))
    return tail if share_followed(tail[0], held, earlier, source) < FEW_CHANGES else []


def _tail(distorted: Timeline, first_index: int, source: TimedFrame) -> list[TimedFrame]:
    """The rest of the video, unless it strays from the reference's last frame or goes on for too long."""
    tail: list[TimedFrame] = []
    while frame := distorted.at(first_index + len(tail)):
        tail.append(frame)
        is_astray = distance(frame, source) > _ASTRAY_RATIO * distance(tail[0], source) + _ASTRAY_COST
        if is_astray or frame.time > tail[0].time + _LONGEST_SECONDS or not (distorted.ended or distorted.has_room()):
            return []
    return [] if distorted.failure else tail
