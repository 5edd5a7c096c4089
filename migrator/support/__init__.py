"""PyTorch's behaviour on Paddle and OneFlow. A port gets a copy of the definitions that it reaches.

Top-level names are unique across the package, so that definitions can be copied into one file.
"""

# From the bottom up. A file imports from its own layer and from those before it.
LAYERS = (
    "unsafe",
    "backend",
    "core",
    "operators",
    "autograd",
    "numerics",
    "nn/functional",
    "signal",
    "sparse",
    "nn/modules",
    "nn/layers",
    "optim",
    "distributed",
    "data",
    "distributions",
    "vision",
    "einx",
    "storage",
    "patches",
)
