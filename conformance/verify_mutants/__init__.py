"""Plant subtle faults in correct ports, and count how many `verify` catches and locates."""
