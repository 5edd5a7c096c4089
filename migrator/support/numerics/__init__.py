"""Linear algebra, special functions and complex numbers."""
