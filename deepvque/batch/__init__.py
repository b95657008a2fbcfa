"""Scoring every row of a manifest, on this machine's cores or on a cluster."""

from deepvque.batch.running import BatchReport, score_batch

__all__ = ["BatchReport", "score_batch"]
