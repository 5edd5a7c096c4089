"""Common operators, layers and losses in float16 and bfloat16 on the CPU, with their gradients.

python -m conformance.half_precision [-t TARGET] [PATTERN...]
"""

import sys
from typing import Any

import click
import numpy as np

from conformance.expressions import Outcomes, chosen, faults, listed, outcomes, report, target_option

_HEADER = """
import torch
import torch.nn.functional as F
from prelude import filled, sample
from torch import nn

classes = torch.tensor([1, 3])
keep = sample(2, 4, 6) > -0.5


def layer(module, *inputs):
    dtype = inputs[-1].dtype
    result = filled(module).to(dtype)(*inputs[: -1 if len(inputs) > 1 else None])
    return result[0] if isinstance(result, tuple) else result


def stepped(make, x):
    weight = nn.Parameter(x.detach().clone())
    optimiser = make([weight], lr=0.1)
    (weight * x.detach()).sum().backward()
    nn.utils.clip_grad_norm_([weight], 20.0)
    optimiser.step()
    return weight.detach()


def measure(function, dtype):
    x, image = (sample(*shape).to(dtype).requires_grad_() for shape in ((2, 4, 6), (2, 4, 6, 6)))
    result = function(x, sample(2, 4, 6, seed=1).sigmoid().to(dtype), image)
    if result.requires_grad:
        result.backward(sample(*result.shape, seed=2).to(result.dtype))
    return [part for part in (result, x.grad, image.grad) if part is not None]
"""

# `x` needs a gradient, and `p` lies between 0 and 1.
_EXPRESSIONS = """
x + p; 1 - x; x * p; x / (p + 1); 2 / p; -x; x**2; p**x; 2**x; x % 0.75; x @ p.mT; x * p.float(); x > p
x == 0; (x * 1e-3) * 1e5; 1e5 * (x * 1e-3); (x * 1e3) / 131072.0; (x * 1e-3) * torch.tensor(1e5)
x.clone().mul_(2).add_(p); x.abs(); torch.exp(x); torch.tanh(x * 1.0); x.sigmoid(); x.square(); x.cos()
p.log(); p.sqrt(); p.rsqrt(); x.erf(); torch.log1p(p * 1.0); x.floor(); x.sign(); x.clamp(-1, 1)
torch.maximum(x, p); torch.lerp(x, p, 0.3); x.isnan(); x.sum(); x.sum(1); (x * 1.0).sum(); x.mean()
x.mean(1); x.var(); x.std(2); x.prod(0); x.cumsum(1); x.norm(); (x * 300).norm(dim=1); x.amax(1); x.max(1)[0]
x.argmax(1); x.logsumexp(1); x.sort()[0]; x.topk(2)[0]; torch.ones(6000, dtype=x.dtype).sum()
torch.full((6000,), 30.0, dtype=x.dtype).mean(); x.sum(dtype=torch.float32); torch.cat([x, p], 1)
torch.stack([x, p]); x.chunk(2, 1)[1]; x[:, 1:, ::2]; x[:, classes]; x[keep]; x.flip(1)
x.transpose(0, 2).reshape(-1); x.repeat(2, 1, 1); x[:1].expand(3, 4, 6); x.roll(1, 2); x.tril()
x.unbind(1)[2]; x.masked_fill(keep, 0); torch.where(keep, x, p); x.gather(2, keep.long())
x.index_select(1, classes); x.repeat_interleave(2, 1); torch.zeros_like(x).scatter_add(2, keep.long(), x)
torch.bmm(x, p.mT); torch.einsum("bij,bkj->bik", x, p); x.softmax(-1); x.log_softmax(1); F.normalize(x)
F.cosine_similarity(x, p); x.masked_fill(~keep, torch.finfo(x.dtype).min).softmax(-1)
F.scaled_dot_product_attention(x, p, x, is_causal=True); F.relu(x); F.relu(x * 1, True)
F.relu(p.clone(), True); F.relu6(x); F.leaky_relu(x); F.gelu(x); F.gelu(x, approximate="tanh"); F.silu(x)
F.elu(x); F.selu(x); F.mish(x); F.softplus(x); F.logsigmoid(x); F.hardswish(x); F.hardsigmoid(x); F.glu(x)
F.dropout(x, 1e-9); F.pad(x, (1, 2)); F.pad(image, (1, 1, 1, 1), "reflect"); F.pixel_shuffle(image, 2)
F.unfold(image, 3); F.max_pool2d(image, 2); F.avg_pool2d(image, 2); F.adaptive_avg_pool2d(image, 1)
F.adaptive_max_pool2d(image, 2); F.interpolate(image, scale_factor=2)
F.interpolate(image, (4, 9), mode="bilinear"); F.interpolate(image, 9, mode="bicubic"); F.mse_loss(x, p)
F.l1_loss(x, p); F.smooth_l1_loss(x, p); F.binary_cross_entropy(x.sigmoid(), p); F.kl_div(x, p)
F.binary_cross_entropy_with_logits(x, p); F.cross_entropy(x[:, 0], classes); F.nll_loss(x[:, 0], classes)
F.cross_entropy(x[:, 0], classes, label_smoothing=0.1); F.embedding(classes, x[0]); layer(nn.Linear(6, 3), x)
layer(nn.Conv1d(4, 2, 3), x); layer(nn.Conv2d(4, 4, 3, groups=2), image)
layer(nn.ConvTranspose2d(4, 2, 2, 2), image); layer(nn.LayerNorm(6), x); layer(nn.RMSNorm(6), x)
layer(nn.PReLU(), x); layer(nn.GroupNorm(2, 4), image); layer(nn.BatchNorm2d(4), image)
layer(nn.BatchNorm1d(4).eval(), x); layer(nn.InstanceNorm2d(4), image); layer(nn.LSTM(6, 3), x)
layer(nn.GRU(6, 3), x); layer(nn.GRUCell(6, 3), x[0]); layer(nn.MultiheadAttention(6, 2), x, x, x, x)
layer(nn.TransformerEncoderLayer(6, 2, 8, 0.0), x); stepped(torch.optim.SGD, x)
stepped(torch.optim.AdamW, x)
"""
CALLS = {
    f"{code} in {dtype}": f"measure(lambda x, p, image: {code}, torch.{dtype})"
    for code in listed(_EXPRESSIONS)
    for dtype in ("float16", "bfloat16")
}


def reference(calls: dict[str, str]) -> Outcomes:
    return outcomes(_HEADER, calls, "torch")


def _check(want: Any, got: Any) -> None:
    """The same dtypes and shapes, and values within 1% of the largest in float16, or 4% in bfloat16."""
    assert [(part[1], part[2][1]) for part in got] == [(part[1], part[2][1]) for part in want], (
        f"the dtypes and shapes are {[(part[1], part[2][1]) for part in got]}"
    )
    for name, *pair in zip(("result", "gradient"), want, got):
        theirs, ours = (np.frombuffer(part[2][2], part[2][0]).astype(float) for part in pair)
        theirs, ours = np.clip([theirs, ours], -1e6, 1e6)  # both may overflow
        scale, distance = np.abs(theirs).max(), np.abs(ours - theirs).max()
        share = 0.04 if "bfloat16" in (want[0][1], pair[0][1]) else 0.01
        assert distance <= share * scale, f"the {name} is off by {distance:.2g} of {scale:.2g}"


def differences(want: Outcomes, calls: dict[str, str], target: str) -> dict[str, str]:
    return faults(want, outcomes(_HEADER, calls, target), _check)


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@target_option
def main(patterns: tuple[str, ...], targets: tuple[str, ...]) -> None:
    calls = chosen(CALLS, patterns)
    want = reference(calls)
    sys.exit(max(report(target, len(calls), differences(want, calls, target)) for target in targets))


if __name__ == "__main__":
    main()
