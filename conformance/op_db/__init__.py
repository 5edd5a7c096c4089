"""The sweep over the samples that PyTorch tests its own operators with."""
