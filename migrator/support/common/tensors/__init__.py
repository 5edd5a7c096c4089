"""Making, converting, aliasing and indexing tensors."""
