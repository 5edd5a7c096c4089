"""Correct ports of models that amplify rounding must raise no alarm."""
