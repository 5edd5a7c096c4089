"""Paddle's side of the back-end interface."""
