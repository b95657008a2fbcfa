"""The features in torch, for GPUs and for training."""
