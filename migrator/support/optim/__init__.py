"""`torch.optim` and mixed precision."""
