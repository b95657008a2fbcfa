"""Datasets, pretraining, fitting and the evaluation protocol."""
