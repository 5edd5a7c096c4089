"""How support functions are called, and PyTorch's switches."""
