"""From a score for each frame to one number: the rules, and the study that compares them against MOS.

Scoring imports `rules`, which needs numpy alone. A study goes `inputs`, `study`, `report`.
"""
