"""Dtypes, devices, and making, converting and writing tensors."""
