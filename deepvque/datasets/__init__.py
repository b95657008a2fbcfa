"""Pairs with human scores: manifests, the catalogue and known layouts."""
