"""The study that compares pooling rules against MOS. It goes `inputs`, `study`, then `report`."""
