"""Correlations, intervals and tests of significance."""
