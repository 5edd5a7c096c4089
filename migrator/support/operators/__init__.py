"""The named operators of `torch` and `torch.Tensor`."""
