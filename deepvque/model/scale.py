"""What a model's scores are measured in."""

from msgspec import Struct

_BANDS = (
    (90, "excellent: hard to tell from the source"),
    (80, "good: visible differences, not annoying"),
    (66, "fair: slightly annoying"),
    (50, "poor: annoying"),
    (0, "bad: very annoying"),
)


class Scale(Struct, frozen=True):
    name: str
    higher_is_better: bool

    def meaning(self, score: float) -> str:
        if self == QUALITY_SCALE:
            return "of 100, " + next(words for floor, words in _BANDS if max(score, 0) >= floor)
        return f"predicted {self.name}; {'higher' if self.higher_is_better else 'lower'} is better"


QUALITY_SCALE = Scale("0-100", higher_is_better=True)
