"""The operators that PyTorch's autocast runs in 16 bits or in float32 on an accelerator.

A support function may be made of several kernels, and gives its result the dtype of its input, so the
target's own lists do not decide its precision. In a port that has autocast, each gets a decorator that does.
"""

from __future__ import annotations

import ast

from migrator.rewrite.definitions import Definition
from migrator.table import Table

_IN_HALF = {
    "torch": "addbmm addmm addmv addr baddbmm bmm chain_matmul einsum matmul mm mv tensordot",
    "torch.linalg": "multi_dot vecdot",
    "torch.nn.functional": """
        conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear prelu
        scaled_dot_product_attention""",
}
_IN_FLOAT32 = {
    "torch": """
        acos asin cdist cosh cumprod cumsum dist erfinv exp expm1 log log10 log1p log2 log_softmax logsumexp
        norm pow prod reciprocal renorm rsqrt sinh softmax sum tan""",
    "torch.linalg": "matrix_norm norm vector_norm",
    "torch.nn.functional": """
        binary_cross_entropy_with_logits cosine_embedding_loss cosine_similarity cross_entropy group_norm
        hinge_embedding_loss huber_loss kl_div l1_loss layer_norm log_softmax margin_ranking_loss mse_loss
        multi_margin_loss multilabel_margin_loss nll_loss normalize pdist poisson_nll_loss smooth_l1_loss
        soft_margin_loss softmax softmin softplus triplet_margin_loss""",
}


def autocast_decorators(table: Table) -> dict[str, str]:
    """By the name of a support function, that of its decorator."""
    return {"recurrent_step": "autocast_to_half"} | {
        rule.support: decorator
        for decorator, listed in (("autocast_to_half", _IN_HALF), ("autocast_to_float32", _IN_FLOAT32))
        for namespace, names in listed.items()
        for name in names.split()
        if (rule := table.find(f"{namespace}.{name}"))
    }


def decorated(definition: Definition, decorator: str) -> Definition:
    node = definition.node
    if isinstance(node, ast.Assign):
        source = f"{definition.name} = {decorator}({ast.get_source_segment(definition.source, node.value)})"
    else:
        source = f"@{decorator}\n{definition.source}"
    return definition.using(decorator, source)
