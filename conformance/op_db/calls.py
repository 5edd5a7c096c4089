"""How the op_db entries that are not a plain `torch.NAME(...)` are written as source text.

`{0}`, `{1}` are positional arguments, and `{rest}` is all the others.
"""

_SWAPPED = (
    "einsum",
    "polygamma",
    "special.polygamma",
    "nn.functional.embedding",
    "nn.functional.embedding_bag",
)
_REFLECTED = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%", "pow": "**", "matmul": "@"}
_REFLECTED |= {"and": "&", "or": "|", "xor": "^"}

CALLS = {
    **{name: f"torch.{name}({{1}}, {{0}}, {{rest}})" for name in _SWAPPED},
    **{name: f"{{0}}.{name}" for name in ("T", "H", "mT", "mH")},
    **{f"__r{name}__": f"({{1}}) {sign} {{0}}" for name, sign in _REFLECTED.items()},
    "__getitem__": "{0}[{1}]",
    "where": "torch.where({1}, {0}, {rest})",
    "normal.number_mean": "torch.normal({1}, {0}, {rest})",
    "normal.in_place": "{0}.clone().normal_({rest})",
    "svd_lowrank": "torch.svd_lowrank({0} @ {1}.mT, {rest})",
    "pca_lowrank": "torch.pca_lowrank({0} @ {1}.mT, {rest})",
    "linalg.pinv.singular": "torch.linalg.pinv({0} @ {1}.mT, {rest})",
    "linalg.lstsq.grad_oriented": "torch.linalg.lstsq({0}, {1}, {rest})[0]",
    "slice": "torch.ops.aten.slice({0}, {rest})",
    "native_dropout_backward": "torch.ops.aten.native_dropout_backward({0}, {rest})",
}

# Where PyTorch leaves a part of the result `r` open, what is compared in its place.
_SIGN_FREE_SVD = "(r[0].shape, r[0][..., : r[1].shape[-1]].abs(), r[1], r[2].shape, r[2][{}].abs())"
INVARIANTS = {
    "linalg.svd": _SIGN_FREE_SVD.format("..., : r[1].shape[-1], :"),
    "svd": _SIGN_FREE_SVD.format("..., : r[1].shape[-1]"),
    **dict.fromkeys(["linalg.eig", "linalg.eigh"], "(r[0], r[1].abs())"),
}

# Which of several equal elements these pick is not specified. Integer and bool samples have such ties.
TIED_INDICES = ("kthvalue", "mode")

# Without `stable=True`, PyTorch reorders the ties of a long vector. What the indices pick is compared.
UNSTABLE_ORDERS = {"sort": "(r[0], t0[r[1]])", "argsort": "t0[r]"}

# PyTorch leaves the `out=` argument of these unwritten when they transform a single axis.
OUT_UNWRITTEN = ("fft.ihfftn",)

# Their values are whatever the memory held.
UNINITIALISED = ("empty", "new_empty", "resize_", "resize_as_")
