"""Luma PSNR, with the peak at 255 levels of 8 bits whatever the depth. It is a peer, never an input of a model."""

import math

import numpy as np

from deepvque.video import Picture


def psnr_y(reference: Picture, distorted: Picture) -> float:
    return decibels(float(np.square(reference.y.levels() - distorted.y.levels()).mean(dtype=float)))


def decibels(squared_error: float) -> float:
    """From a mean squared error in 8-bit levels. Infinite if there is none."""
    return 10 * math.log10(255**2 / squared_error) if squared_error else math.inf
