"""The stored form of a model, and the mapping from its measurements to a score."""

from deepvque.model.regressor import MonotoneRegressor, RbfRegressor, Regressor, Scale
from deepvque.model.store import Description, Model, load_model, save_model

__all__ = [
    "Description",
    "Model",
    "MonotoneRegressor",
    "RbfRegressor",
    "Regressor",
    "Scale",
    "load_model",
    "save_model",
]
