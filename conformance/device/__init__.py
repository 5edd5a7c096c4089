"""The sweeps on an accelerator, and a simulated one for machines that have none."""
