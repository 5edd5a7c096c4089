"""Definitions that serve both targets."""
