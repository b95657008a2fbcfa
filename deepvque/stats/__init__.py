"""Statistics on arrays: correlations, agreement with human scores, bootstrap intervals and significance."""
