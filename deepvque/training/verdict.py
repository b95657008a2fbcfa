"""An evaluation in a sentence, which the terminal and the page both show."""

from deepvque.errors import counted, joined
from deepvque.training.evaluation import MetricAgreement

FEWEST_TO_RANK = 5  # fewer videos are in perfect order, or the reverse, by chance alone over once in 20 times
_LEAST_PRINTED_P = 0.001  # about the least that the resamples can show


def verdict(metrics: list[MetricAgreement], videos: int) -> str:
    """Which leads, by how much and how surely. `metrics` has the best first."""
    if videos < FEWEST_TO_RANK:
        return f"No metric can be ranked on {counted(videos, 'video')}: that takes {FEWEST_TO_RANK} or more."
    ranked = [metric for metric in metrics if metric.srocc is not None]
    if not ranked:
        return "No metric can be ranked: the scores do not vary."
    best = ranked[0]
    text = _lead(ranked)
    if best.seen:
        text += f" But {best.name} was fitted on contents of this set."
        if unseen := [metric for metric in ranked if not metric.seen]:
            text += f" Of the metrics that were not, {_lead(unseen)}"
    return text


def _lead(ranked: list[MetricAgreement]) -> str:
    best, *others = ranked
    leaders = [metric.name for metric in ranked if metric.srocc == best.srocc]
    if len(leaders) > 1:
        return f"{joined(leaders)} share the lead, with an SROCC of {best.srocc:.3f}."
    gap = best.versus[others[0].name] if others else None
    if gap is None:
        return f"{best.name} has an SROCC of {best.srocc:.3f}."
    second = others[0].name
    sureness = "is unlikely to be chance" if second in best.beats() else "could be chance"
    chance = f"p < {_LEAST_PRINTED_P}" if gap.p_value < _LEAST_PRINTED_P else f"p = {gap.p_value:.2g}"
    return (
        f"{best.name} leads with an SROCC of {best.srocc:.3f}, {gap.value:.3f} above {second} "
        f"(95% interval {gap.low:.3f} to {gap.high:.3f}), which {sureness} ({chance})."
    )
