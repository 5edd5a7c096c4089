"""`torch.sparse`."""
