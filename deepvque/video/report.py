"""What the reader found and did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InputInfo:
    name: str
    width: int
    height: int
    fps: float | None
    pix_fmt: str


@dataclass(frozen=True)
class Alignment:
    method: str = "order"
    offset: int = 0
    held: int = 0
    skipped: int = 0

    def describe(self) -> list[str]:
        return []


@dataclass(frozen=True)
class PairReport:
    reference: InputInfo
    distorted: InputInfo
    conversions: tuple[str, ...]
    alignment: Alignment
    warnings: tuple[str, ...]
