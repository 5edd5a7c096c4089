"""`nn.Module`, its containers and `nn.utils`."""
