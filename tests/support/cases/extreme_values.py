"""Infinite gradients, underflow, NaN, flat images and integers beyond float64."""

import torch
import torch.nn.functional as F
from prelude import gradients, sample
from torch import nn

INF, NAN = float("inf"), float("nan")


def case_infinite_gradient_stops_where_a_function_is_flat():
    flat_at_zero = [
        F.relu,
        F.relu6,
        nn.ReLU6(inplace=True),
        F.hardsigmoid,
        F.hardswish,
        lambda t: F.hardtanh(t) + 1,
        lambda t: F.threshold(t, 0, 0),
        lambda t: F.softshrink(t, 6),
        lambda t: F.hardshrink(t, 6),
        lambda t: t.clamp(min=0),
        lambda t: t.sign() + 1,
        lambda t: torch.round(t * 0.01),
        lambda t: t.abs().mul(0.1).floor(),
        lambda t: torch.ceil(t * 0.1),
        lambda t: (t * 0.1).trunc(),
    ]
    x = torch.tensor([[-4.0, -5.0], [1.5, 20.0]])
    return [gradients(lambda t, f=f: f(t * 1).pow(2).sum(1).sqrt(), x) for f in flat_at_zero]


def case_no_gradient_on_the_bounds():
    x = torch.tensor([-3.0, -1.0, 0.0, 1e-30, 1.0, 3.0, 5.9999995, 6.0])
    return [gradients(f, x) for f in (F.relu6, F.hardtanh, F.hardsigmoid, F.hardswish)]


def case_exp_reaches_zero():
    x = torch.tensor([-INF, -1000.0, -200.0, -80.0, 0.0, NAN, 3.0, -90.0] * 4)
    return x.exp() == 0, torch.exp(x).log(), x.double().exp() == 0, gradients(torch.exp, x[1:5])


def case_softmax_keeps_small_probabilities():
    rows = (
        [0.0, -70.0, -1e4],
        [0.0, -70.0, -INF],
        [0.0, -1.0, -1e9],
        [-1e4, -1e4 - 70, -2e4],
        [5.0, -80.0, 0.0],
    )
    return [F.softmax(torch.tensor([row]), 1).log() for row in rows]


def case_softmax_spreads_nan_over_its_row():
    x = torch.tensor([[1.0, NAN, 3.0], [2.0, 0.0, -1.0], [INF, 0.0, 0.0], [-INF, -INF, -INF]])
    return x.softmax(1), x.softmax(0), x.log_softmax(1)


def case_gradient_of_a_long_maximum_is_shared_among_ties():
    x = sample(3, 50).round()
    masked = torch.cat([x, torch.full((1, 50), -INF)])
    return gradients(torch.max, x), gradients(lambda t: t.amin(1), x), gradients(lambda t: t.amax(1), masked)


def case_norms_of_flat_images():
    results = []
    for side in (8, 30, 64, 128):
        x = torch.full((2, 2, side, side), 37.3)
        norms = F.instance_norm(x), F.group_norm(x, 1), F.layer_norm(x, (side, side)), nn.BatchNorm2d(2)(x)
        results.append([bool(y.abs().max() < 0.02) for y in norms])
    return results


def case_integers_beyond_float64():
    start = 2**53 + 1
    filled = torch.zeros(2, dtype=torch.long).fill_(start)
    ranges = (
        torch.arange(start, start + 3),
        torch.arange(-start, -start - 5, -2),
        torch.arange(0, 2**62, 2**60 + 1),
    )
    return ranges, torch.full((2,), start), filled, filled + start, filled == start - 1


def case_activations_of_nothing():
    x = sample(4)
    return [gradients(lambda t, f=f: f(1 - t[t > 9]), x) for f in (F.relu, F.relu6, F.hardswish, F.softplus)]
