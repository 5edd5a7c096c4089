import einx
import numpy as np
import torch
from prelude import gradients, raises, sample

KNOWN = {"case_concatenation": {"paddle": "`+` is not read", "oneflow": "`+` is not read"}}


def case_elementwise_aligns_by_name():
    a, b = sample(2, 3, 4), sample(5, 4, seed=1)
    return (
        gradients(lambda p, q: einx.add("b n d, s d -> (b s) n d", p, q), a, b),
        gradients(lambda p, q: einx.subtract("... j, ... i -> ... i j", p, q), a, a[..., :2]),
        einx.multiply("b fb n, n fb", a, sample(4, 3)),
        einx.multiply("..., d -> ... d", a[0, 0, 0].double(), b[0]),
        einx.add("i, j, k -> k 1 j i", b[0], b[:, 0], a[0, :, 0]),
        einx.add("b 1 d, d -> d b", a[:, :1], np.ones(4, "float32")),
    )


def case_numbers_widen_the_dtype():
    mask, steps = sample(2, 3) > 0, torch.arange(3, dtype=torch.int32)
    return (
        einx.where("i j, j,", mask, steps, -1),
        einx.where("b n, b n d, -> b n d", mask, sample(2, 3, 2).double(), 0.0),
        einx.less(", j -> j", 1, steps),
    )


def case_ellipses_and_groups():
    image = sample(2, 4, 6, 3)
    return (
        einx.mean("b (s [r])... c", image, r=2),
        einx.max("b (s [r])... c", image, r=(2, 3)),
        einx.sum("b [s...] c", image),
        einx.sum("b [...] c", image, keepdims=True),
        einx.sum("b ([h]) w c", image),
        einx.sum("... c -> ...", image),
        einx.sum("b h w c ->", image > 0),
        einx.id("b s... c -> b (s...) c", image),
        einx.id("b (h 1) w c, n -> c w h b, n k", image, image[0, 0, 0], k=2),
    )


def case_get_at():
    image, places = sample(2, 4, 5, 3), torch.tensor([[[0, 4], [3, 1], [3, 1]], [[2, 2], [1, 0], [0, 0]]])
    return (
        gradients(lambda a: einx.get_at("b [h w] c, b i [2] -> b i c", a, places), image),
        einx.get_at("b [h] [w] c, i, b -> c i b", image, places[0, :, 0], places[:, 0, 1]),
        einx.get_at("b [m], b n -> b n", places[..., 0], places[..., 1] % 3),
    )


def case_shapes_must_fit():
    return [
        raises(lambda d=description: einx.add(d, sample(2, 3), sample(2))) != "nothing"
        for description in ("a b, b", "a b c, a", "(a 2) b, a")
    ]


def case_concatenation():
    return einx.id("a, b -> (a + b)", sample(2), sample(3))
