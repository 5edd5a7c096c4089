"""Thin helpers for OneFlow."""
