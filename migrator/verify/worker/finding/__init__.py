"""Find constructor arguments and inputs by trial, on the original."""
