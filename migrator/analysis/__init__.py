"""What each name means, and what each value may be."""
