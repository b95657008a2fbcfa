"""What the reader found and did."""

from dataclasses import dataclass, field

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
    skipped: int = 0  # distorted frames, after the offset, that were on screen at no reference frame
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
            lines.append(f"paired by {self.method}: {frames(self.held)} held, {self.skipped} skipped")
        return lines


@dataclass(frozen=True)
class PairReport:
    reference: InputInfo
    distorted: InputInfo
    conversions: tuple[str, ...]
    alignment: Alignment
    warnings: tuple[str, ...]


@dataclass
class Notes:
    """Lines for the report, each kept once."""

    conversions: dict[str, None] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)

    def convert(self, line: str) -> None:
        self.conversions[line] = None

    def warn(self, line: str) -> None:
        self.warnings[line] = None


class FrameList:
    """Counts rising frame numbers, and names the first few ranges of them."""

    def __init__(self) -> None:
        self.count = 0
        self._ranges: list[list[int]] = []

    def add(self, index: int) -> None:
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
