"""What the reader found and did."""

from array import array
from dataclasses import dataclass, field

NO_SOURCE = -1
_LISTED = 5  # ranges or slips named in one line


@dataclass(frozen=True)
class InputInfo:
    """An input as it is stored, upright. `fps` is None for a picture, and for frames that state no rate."""

    name: str
    width: int
    height: int
    fps: float | None
    pix_fmt: str
    damaged_frames: int = 0
    timecode: str | None = None  # of its first frame, if the file has one
    codec: str | None = None  # by FFmpeg's name, such as "hevc"; None for arrays and numbered pictures


@dataclass(frozen=True)
class Slip:
    frame: int  # of the reference
    shift: int  # in reference frames: positive where the distorted video gained frames, negative where it lost some


@dataclass(frozen=True)
class Alignment:
    method: str = "order"  # or "time", or "picture" for a picture against a video
    offset: int = 0  # in reference frames: positive if the distorted video has that many extra at its start
    offset_found: bool = False  # from the pixels, rather than given
    held: int = 0  # reference frames compared with a distorted frame that was already on screen
    skipped: int = 0  # extra distorted frames, which come and go between two reference frames; they are scored too
    slips: tuple[Slip, ...] = ()

    def describe(self) -> list[str]:
        """Lines for a terminal; none for a plain pair."""
        lines = []
        if self.method == "picture":
            lines.append("the picture is compared with every frame of the video")
        if self.offset:
            how = "found from the pixels" if self.offset_found else "as given"
            which = "distorted video" if self.offset > 0 else "reference"
            effect = f"{frames(abs(self.offset))} of the {which} left out"
            if self.offset > 0 and self.method == "time":  # its own frames are of another length
                effect = f"the distorted video runs behind by {frames(self.offset)} of the reference"
            lines.append(f"offset {self.offset:+d}, {how}: {effect}")
        if self.slips:
            listed = [f"{slip.shift:+d} at frame {slip.frame}" for slip in self.slips[:_LISTED]]
            more = ", ..." if len(self.slips) > _LISTED else ""
            lines.append(f"followed {len(self.slips)} slip{'s' * (len(self.slips) > 1)}: {', '.join(listed)}{more}")
        if self.method == "time" or (self.method == "order" and (self.held or self.skipped)):
            lines.append(f"paired by {self.method}: {frames(self.held)} held, {self.skipped} extra")
        return lines


@dataclass
class Shown:
    """A row for each picture that a viewer sees. Its repeats, by timestamps or by pixels, make it stay longer."""

    distorted_frame: array = field(default_factory=lambda: array("q"))  # the first that shows it
    source_frame: array = field(default_factory=lambda: array("q"))  # that it is a copy of, or NO_SOURCE
    time: array = field(default_factory=lambda: array("d"))  # in seconds since the distorted video's first frame
    duration: array = field(default_factory=lambda: array("d"))
    _last_picture_key = -1

    def add(self, frame: int, picture_key: int, source: int, time: float, duration: float) -> None:
        is_the_same = source != NO_SOURCE or picture_key == self._last_picture_key
        self._last_picture_key = picture_key
        if self.time and (frame == self.distorted_frame[-1] or (source == self.source_frame[-1] and is_the_same)):
            self.duration[-1] += duration
            return
        if self.time:
            self.duration[-1] = time - self.time[-1]
        self.distorted_frame.append(frame)
        self.source_frame.append(source)
        self.time.append(time)
        self.duration.append(duration)


@dataclass(frozen=True)
class PairReport:
    reference: InputInfo
    distorted: InputInfo
    conversions: tuple[str, ...]
    alignment: Alignment
    warnings: tuple[str, ...]
    shown: Shown
    cuts: tuple[int, ...] = ()  # the first reference frame of each shot but the first


class Notes:
    """Lines for the report, each kept once."""

    def __init__(self) -> None:
        self.conversions: dict[str, None] = {}
        self.warnings: dict[str, None] = {}

    def convert(self, line: str) -> None:
        self.conversions[line] = None

    def warn(self, line: str) -> None:
        self.warnings[line] = None


class FrameList:
    """Counts rising frame numbers, each once, and names the first few ranges of them."""

    def __init__(self) -> None:
        self.count = 0
        self.last = -1
        self._ranges: list[list[int]] = []

    def add(self, index: int) -> None:
        if index <= self.last:
            return
        self.last = index
        self.count += 1
        if self._ranges and index == self._ranges[-1][1] + 1:
            self._ranges[-1][1] = index
        elif len(self._ranges) <= _LISTED:
            self._ranges.append([index, index])

    def __str__(self) -> str:
        listed = [f"{first}-{last}" if last > first else str(first) for first, last in self._ranges[:_LISTED]]
        return f"{frames(self.count)} ({', '.join(listed + ['...'] * (len(self._ranges) > _LISTED))})"


def frames(count: int) -> str:
    return f"{count} frame{'s' * (count != 1)}"
