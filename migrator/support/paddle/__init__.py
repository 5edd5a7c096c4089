"""Definitions for Paddle. One here replaces the common definition of the same name."""
