"""Sweeps against PyTorch's own samples and real libraries, and the harness that the tests share with them."""
