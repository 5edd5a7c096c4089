"""Seeded random calls of `torch.nn.functional`, with sizes, strides and dtypes that fixed samples miss."""

import math
import random

HEADER = '''\
import torch
import torch.nn.functional as F
from prelude import gradients, sample


def strided(tensor):
    """The same values, with the last two axes swapped in memory."""
    return tensor.transpose(-1, -2).contiguous().transpose(-1, -2) if tensor.dim() > 1 else tensor


def classes(count, *shape):
    return (sample(*shape, seed=9).abs() * 1000).long() % count
'''
FIRST_ORDER = "\n\nderivatives = gradients\n"
# Gradient kernels take other paths for a frozen weight or a constant input.
ONE_AT_A_TIME = """

def derivatives(function, *tensors):
    def of(place):
        return gradients(lambda one: function(*tensors[:place], one, *tensors[place + 1 :]), tensors[place])

    used = gradients(function, *tensors)[1]
    return [of(place) for place in range(len(tensors)) if used[place] is not None]
"""
SECOND_ORDER = """

def derivatives(function, *tensors):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    result = function(*leaves)
    result = result[0] if isinstance(result, tuple) else result
    energy = (result * result * sample(*result.shape)).sum()
    (slope,) = torch.autograd.grad(energy, leaves[0], create_graph=True)
    ((slope * slope).sum() + sum(leaf.sum() for leaf in leaves)).backward()
    return result, slope, [leaf.grad for leaf in leaves]
"""


def numbers(rng, count, low, high):
    return tuple(rng.randint(low, high) for _ in range(count))


def images(rng, dims, channels=None):
    return (rng.randint(1, 3), channels or rng.randint(1, 4), *numbers(rng, dims, 1, (23, 14, 7)[dims - 1]))


def flag(rng):
    return rng.random() < 0.5


def activation(rng):
    names = "relu relu6 leaky_relu elu selu celu gelu silu mish softplus logsigmoid hardtanh hardsigmoid"
    name = rng.choice([*names.split(), "hardswish", "softsign", "tanhshrink", "softshrink", "hardshrink"])
    shape, factor = numbers(rng, rng.randint(0, 3), 1, 9), rng.choice([1, 3, 60])
    choices = [f"F.{name}(a * {factor})"] * 4 + [
        "F.gelu(a, approximate='tanh')",
        "F.prelu(a, a.mean()[None])",
    ]
    return rng.choice(choices), [shape]


def softmax(rng):
    shape = numbers(rng, rng.randint(1, 4), 2, 9)
    scores = rng.choice(["a", "a * 10", "a + 100", "a.masked_fill(a < -1.5, -1e9)"])
    return f"F.{rng.choice(['softmax', 'log_softmax'])}({scores}, {rng.randrange(len(shape))})", [shape]


def linear(rng):
    inputs, outputs = numbers(rng, 2, 1, 6)
    return "F.linear(a, b, c)", [
        (*numbers(rng, rng.randint(0, 3), 1, 4), inputs),
        (outputs, inputs),
        (outputs,),
    ]


def convolution(rng):
    dims, (groups, inputs, outputs) = rng.randint(1, 3), numbers(rng, 3, 1, 3)
    kernel, stride, padding, dilation = (
        numbers(rng, dims, *span) for span in [(1, 4), (1, 3), (0, 2), (1, 2)]
    )
    input, bias = images(rng, dims, groups * inputs), (groups * outputs,)
    if flag(rng):
        placing = rng.choice([f"{stride}, {padding}", f"{stride}, {padding}", "1, 'same'"])
        return f"F.conv{dims}d(a, b, c, {placing}, {dilation}, {groups})", [
            input,
            (*bias, inputs, *kernel),
            bias,
        ]
    extra = tuple(rng.randrange(max(pair)) for pair in zip(stride, dilation))
    call = f"F.conv_transpose{dims}d(a, b, c, {stride}, {padding}, {extra}, {groups}, {dilation})"
    return call, [input, (input[1], outputs, *kernel), bias]


def normalisation(rng):
    groups, dims = rng.randint(1, 3), rng.randint(0, 3)
    shape = (rng.randint(4, 6), groups * rng.randint(4, 5), *numbers(rng, dims, 4, 6))
    input, last = rng.choice(["a", "a + 20", "a * 0.01"]), shape[rng.randrange(len(shape)) :]
    weight, bias = rng.choice([("b", "c"), ("b", "c"), ("b * 0", "c"), ("b", "None"), ("None", "c")])
    if rng.random() < 0.3:
        call = rng.choice(
            [f"F.layer_norm({input}, {last}, {weight}, {bias})", f"F.rms_norm({input}, {last}, b)"]
        )
        return call, [shape, last, last]
    running = "m := b.detach() * 2, s := c.detach().abs() + 0.1"
    calls = [
        f"(F.batch_norm({input}, {running}, {weight}, {bias}, {flag(rng)}, 0.3), m, s)",
        f"(F.instance_norm({input}, {running}, {weight}, {bias}), m, s)",
        f"F.instance_norm({input}, None, None, {weight}, {bias})",
        f"F.group_norm({input}, {groups}, {weight}, {bias})",
    ]
    return rng.choice(calls), [shape, shape[1:2], shape[1:2]]


def pooling(rng):
    dims = rng.randint(1, 3)
    kernel, sizes = numbers(rng, dims, 1, 4), numbers(rng, dims, 1, 6)
    window = f"{kernel}, {numbers(rng, dims, 1, 3)}, {tuple(rng.randint(0, size // 2) for size in kernel)}"
    input = rng.choice(["a", "a + (a.round() - a).detach()"])  # ties show which entry gets the gradient
    calls = [
        f"F.max_pool{dims}d({input}, {window}, {rng.choice([1, 1, 2])}, {flag(rng)}, {flag(rng)})",
        f"F.avg_pool{dims}d(a, {window}, {flag(rng)}, {flag(rng)})",
        f"F.adaptive_max_pool{dims}d({input}, {sizes}, {flag(rng)})",
        f"F.adaptive_avg_pool{dims}d(a, {sizes})",
    ]
    return rng.choice(calls[:2] + calls), [images(rng, dims)]


def resizing(rng):
    dims = rng.choice([1, 2, 2, 2, 3])
    smooth = [["linear"], ["bilinear", "bilinear", "bicubic"], ["trilinear"]][dims - 1]
    mode = rng.choice(["nearest", "nearest", "nearest-exact", "area", *smooth, *smooth])
    options = f"size={numbers(rng, dims, 1, 17)}"
    if flag(rng):
        options = (
            f"scale_factor={rng.choice([0.5, 0.7, 1.5, 2, 2.6, 3, 7])}, recompute_scale_factor={flag(rng)}"
        )
    if mode in smooth:
        options += f", align_corners={flag(rng)}, antialias={dims == 2 and rng.random() < 0.3}"
    return f"F.interpolate(a, {options}, mode={mode!r})", [images(rng, dims)]


def sampling(rng):
    dims = rng.choice([2, 2, 3])
    input = images(rng, dims)
    modes = (
        rng.choice(["bilinear", "bilinear", "nearest", "bicubic"]),
        rng.choice(["zeros", "border", "reflection"]),
    )
    return f"F.grid_sample(a, b, *{modes}, {flag(rng)})", [input, (input[0], *numbers(rng, dims, 1, 4), dims)]


def rearranging(rng):
    dims, kernel = rng.randint(1, 3), numbers(rng, 2, 1, 3)
    blocks = f"{kernel}, {numbers(rng, 2, 1, 2)}, {numbers(rng, 2, 0, 2)}, {numbers(rng, 2, 1, 3)}"
    mode = rng.choice(["constant", "reflect", "replicate", "circular"])
    amounts = (
        rng.randint(0 if mode == "circular" else -1, 3),
        rng.randint(1, 3),
        *numbers(rng, 2 * dims - 2, 0, 3),
    )
    calls = [
        (
            f"F.pad(a, {amounts}, {mode!r})",
            [images(rng, dims)[flag(rng) :]],
        ),
        (f"F.unfold(a, {blocks})", [images(rng, 2)]),
        (f"F.fold(F.unfold(a, {blocks}), a.shape[2:], {blocks})", [images(rng, 2)]),
        (f"F.pixel_shuffle(a, {kernel[0]})", [images(rng, 2, 2 * kernel[0] ** 2)]),
    ]
    return rng.choice(calls[:1] + calls)


def loss(rng):
    count, rest = rng.randint(2, 6), numbers(rng, rng.randint(0, 2), 1, 4)
    shape, reduction = (rng.randint(1, 5), count, *rest), f"reduction={rng.choice(['none', 'mean', 'sum'])!r}"
    weight = rng.choice(["None", f"sample({count}).abs().to(a.dtype)"])
    labels = f"classes({count}, *{(shape[0], *rest)}), {weight}, ignore_index={rng.choice([-100, 1])}"
    smoothing = f"label_smoothing={rng.choice([0.0, 0.0, 0.2])}"
    calls = [
        f"F.cross_entropy(a * {rng.choice([1, 100])}, {labels}, {smoothing}",
        f"F.nll_loss(a, {labels}",
        f"F.cross_entropy(a, b.softmax(1), {weight}, {smoothing}",
        "F.binary_cross_entropy(a.sigmoid(), (b > 0).to(a.dtype)",
        "F.binary_cross_entropy(a.sigmoid(), b.sigmoid()",
        "F.binary_cross_entropy_with_logits(a * 20, b.sigmoid()",
        f"F.{rng.choice(['mse_loss', 'l1_loss', 'smooth_l1_loss', 'huber_loss'])}(a, b",
        "F.kl_div(a, b.softmax(1)",
    ]
    return f"{rng.choice(calls[:1] + calls)}, {reduction})", [shape, shape]


def attention(rng):
    batch, heads, queries, keys, width = numbers(rng, 5, 1, 5)
    shapes = [(batch, heads, queries, width), (batch, heads, keys, width), (batch, heads, keys, 3)]
    masks = [
        "None",
        "is_causal=True",
        f"sample({queries}, {keys}) > 0",
        f"sample({heads}, 1, {keys}).to(a.dtype)",
    ]
    return f"F.scaled_dot_product_attention(a, b, c, {rng.choice(masks)})", shapes


def embedding(rng):
    rows = rng.randint(2, 6)
    indices = f"classes({rows}, *{numbers(rng, 2, 1, 5)})"
    padding = f"padding_idx={rng.choice([None, 0, -1])}"
    bag = f"F.embedding_bag({indices}, a, mode={rng.choice(['sum', 'mean', 'max'])!r}, {padding})"
    return rng.choice([f"F.embedding({indices}, a, {padding})", bag]), [(rows, rng.randint(1, 4))]


KINDS = [activation, softmax, linear, convolution, normalisation, pooling, resizing, sampling]
KINDS += [rearranging, loss, attention, embedding]


def random_calls(count, seed):
    """Expressions that give a call's result and derivatives. PyTorch rejects some, as it would a user's."""
    rng = random.Random(seed)
    for number in range(count):
        call, shapes = KINDS[number % len(KINDS)](rng)
        names = "abc"[: len(shapes)]
        if flag(rng) and flag(rng) and math.prod(shapes[0]) > 1:
            call = f"(lambda a: {call})(strided(a))"
        suffix = ".double()" if flag(rng) and flag(rng) else ""
        tensors = [f"sample(*{shape}, seed={number + place}){suffix}" for place, shape in enumerate(shapes)]
        yield f"derivatives(lambda {', '.join(names)}: {call}, {', '.join(tensors)})"


DERIVATIVES = {"first": FIRST_ORDER, "frozen": ONE_AT_A_TIME, "second": SECOND_ORDER}


def module_of(calls, kind):
    cases = "".join(f"\n\ndef case_{number}():\n    return {call}\n" for number, call in enumerate(calls))
    return HEADER + DERIVATIVES[kind] + cases
