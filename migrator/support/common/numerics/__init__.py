"""Linear algebra, Fourier transforms and special functions."""
