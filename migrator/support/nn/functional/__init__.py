"""`torch.nn.functional` and `torch.nn.init`."""
