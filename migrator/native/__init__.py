"""`migrate --native`: record facts by running the original, convert with them, verify, and fall back."""
