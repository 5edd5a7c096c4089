"""Find constructor arguments and inputs for the original's modules and functions."""
