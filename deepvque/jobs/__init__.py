"""Measuring the rows of a table, and keeping the results."""
