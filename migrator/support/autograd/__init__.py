"""`torch.autograd` and `torch.func`."""
