"""The search by trial. It runs inside the original's worker, so it has that package's limits."""
