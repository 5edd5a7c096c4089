"""Thin helpers for Paddle."""
