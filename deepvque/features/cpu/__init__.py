"""The features in Numba. Nothing here imports torch."""
