"""Rewrite a PyTorch repository into Paddle or OneFlow, and check the result."""
