import torch
from einops import einsum, pack, parse_shape, rearrange, reduce, repeat, unpack
from einops.layers.torch import EinMix, Rearrange, Reduce
from prelude import filled, gradients, sample
from torch import nn


def case_rearrange_and_repeat():
    image = sample(2, 4, 6)
    return (
        gradients(lambda a: rearrange(a, "b (h d) n -> (b h) n d", h=2), image),
        gradients(lambda a: repeat(a, "b c n -> b (c 2) k n", k=3), image),
        gradients(lambda a, b: rearrange([a, b], "k b ... -> b ... k"), image, image * 2),
        repeat(image > 0, "b c n -> b c n 2"),
        repeat(torch.arange(3), "n -> b n", b=2),
        repeat(nn.Parameter(sample(1, 1, 4)), "1 1 d -> b 1 d", b=2),
        parse_shape(image, "b _ n"),
    )


def case_reduce():
    kinds = ("min", "max", "sum", "mean", "prod")
    patterns = ("b c n -> b", "b (c 2) n -> n c", "b c n ->", "b c n -> b 1 n")
    image = sample(2, 4, 3)
    results = [gradients(lambda a, p=p, k=k: reduce(a, p, k), image) for p in patterns for k in kinds]
    return results, [reduce(image > 0, "b c n -> n", kind) for kind in ("any", "all", "sum")]


def case_reduce_over_a_million_like_terms():
    terms = torch.full((2, 1024, 1024), 0.1)
    return [reduce(terms, "b h w -> b", kind) for kind in ("sum", "mean")]


def case_reduce_shares_the_gradient_between_ties():
    image = torch.tensor([[[1.0, 1.0], [1.0, 0.0]]])
    return gradients(lambda a: reduce(a, "b h w -> b", "max"), image)


def case_einsum():
    q, k = sample(2, 3, 4, 5), sample(2, 3, 6, 5, seed=1)
    return (
        gradients(lambda a, b: einsum(a, b, "b h i d, b h j d -> b h i j"), q, k),
        gradients(lambda a, b: einsum(a, b, "... i d, j d -> ... j"), q, k[0, 0]),
        gradients(lambda a, b: einsum(a, b, "g b n d, g e d -> b n g e"), q, k[:1, 0, :, :1]),
    )


def case_pack_and_unpack():
    def round_trip(token, patches):
        packed, shapes = pack([token, patches], "b * d")
        return packed, *unpack(packed * 2, shapes, "b * d")

    return gradients(round_trip, sample(2, 4), sample(2, 3, 2, 4))


def case_layers_are_modules():
    model = nn.Sequential(
        Rearrange("b c (h p) w -> b (h w) (p c)", p=2),
        EinMix("b t c -> b t d", weight_shape="c d", bias_shape="d", c=6, d=5),
        Reduce("b t d -> b d", "mean"),
    )
    kinds = [isinstance(layer, nn.Module) for layer in model.modules()]
    return gradients(filled(model), sample(2, 3, 4, 2)), list(model.state_dict()), kinds
