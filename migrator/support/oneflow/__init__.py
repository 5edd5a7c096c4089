"""Definitions for OneFlow. One here replaces the common definition of the same name."""
