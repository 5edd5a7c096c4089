"""Compare the numbers that a command prints, and the tensors that it saves or extracts."""
