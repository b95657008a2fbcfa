"""Full-reference video quality: `deepvque.score(reference, distorted)`."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from deepvque.errors import DeepvqueError, InputError, ModelError

if TYPE_CHECKING:
    from deepvque.encoding.comparison import compare
    from deepvque.encoding.curves import bd_rate
    from deepvque.encoding.ladder import score_ladder
    from deepvque.encoding.plots import plot
    from deepvque.encoding.search import UnreachableError, search
    from deepvque.jobs.batch import score_batch
    from deepvque.localisation.heatmap import Heatmap, heatmap
    from deepvque.model import load_model
    from deepvque.scoring.loss import Loss as Loss  # it needs torch, so `import *` leaves it out
    from deepvque.scoring.pooling import pool
    from deepvque.scoring.result import Result
    from deepvque.scoring.score import score

__version__ = "0.2.0"
__all__ = [
    "DeepvqueError",
    "Heatmap",
    "InputError",
    "ModelError",
    "Result",
    "UnreachableError",
    "bd_rate",
    "compare",
    "heatmap",
    "load_model",
    "plot",
    "pool",
    "score",
    "score_batch",
    "score_ladder",
    "search",
]

# Imported on first use, so that the command line starts at once.
_MODULE_OF = {
    "Heatmap": "localisation.heatmap",
    "Loss": "scoring.loss",
    "Result": "scoring.result",
    "UnreachableError": "encoding.search",
    "bd_rate": "encoding.curves",
    "compare": "encoding.comparison",
    "heatmap": "localisation.heatmap",
    "load_model": "model",
    "plot": "encoding.plots",
    "pool": "scoring.pooling",
    "score": "scoring.score",
    "score_batch": "jobs.batch",
    "score_ladder": "encoding.ladder",
    "search": "encoding.search",
}


def _importing_on_use(package: str, module_of: dict[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`."""

    def find(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return find


__getattr__ = _importing_on_use(__name__, _MODULE_OF)
