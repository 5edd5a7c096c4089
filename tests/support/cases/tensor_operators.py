"""What op_db's samples leave out: views, errors, edge values, rare dtypes and old signatures."""

import math
import pickle
import warnings

import numpy as np
import torch
from prelude import gradients, raises, sample

KNOWN = {
    "case_shape_change_seen_through_another_name": {"oneflow": "a result in the graph keeps its shape"},
    "case_shape_change_of_what_a_call_passes_on": {"oneflow": "a result in the graph keeps its shape"},
    "case_shape_change_seen_by_the_caller": {"oneflow": "a result in the graph keeps its shape"},
    "case_bytes_viewed_as_another_dtype": {"oneflow": "OneFlow cannot reinterpret memory"},
    "case_data_assigned_from_the_middle_of_a_buffer": {"oneflow": "the view is copied, with a warning"},
    "case_set_to_the_middle_of_a_buffer": {"oneflow": "the view is copied, with a warning"},
}


def unknown(value):
    """Hide from the converter what a value is, as a function's argument is hidden in real code."""
    return eval("value")


def grid():
    return torch.arange(12.0).reshape(3, 4)


def case_data_assigned_from_the_middle_of_a_buffer():
    flat, weight = torch.zeros(6), torch.nn.Parameter(torch.ones(3))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TODO")
        weight.data = flat[2:5]
    flat.add_(2)
    return weight.detach()


def case_set_to_the_middle_of_a_buffer():
    flat, part = torch.zeros(6), torch.ones(3)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TODO")
        part.set_(flat[2:5])
    flat.add_(2)
    return part


def case_writes_through_views_reach_the_base():
    makers = [
        lambda x: x.chunk(2, 1)[1],
        lambda x: x.split([1, 2])[1],
        lambda x: x.tensor_split(2)[0],
        lambda x: x.unbind(1)[2],
        lambda x: x.narrow(1, -2, 2),
        lambda x: x.select(0, 1),
        lambda x: x.diagonal(1),
        lambda x: x.unflatten(1, (2, 2)),
        lambda x: x.movedim(0, 1),
        lambda x: x.unsqueeze(0).squeeze(),
        lambda x: x.expand(1, 3, 4),
        lambda x: x.unfold(1, 2, 2),
        lambda x: x.as_strided((2, 2), (4, 1), 5),
        lambda x: torch.atleast_3d(x),
    ]
    results = []
    for make in makers:
        base = grid()
        make(base).mul_(-1)
        results.append(base)
    return results


def case_expanded_tensor_sees_later_writes():
    base = torch.zeros(4)
    wide, alike = unknown(base).expand(3, 4), unknown(base).expand_as(grid())
    base.add_(2)
    return wide, alike, wide.clone().add_(grid()), wide.contiguous().view(-1), wide.numpy()


def case_views_of_a_detached_slice_show_the_slice():
    base = grid()
    parameter, holder = torch.nn.Parameter(base[1:]), torch.zeros(2, 4)
    holder.data = base[1:]
    sources = [base[1:].detach(), base[1:].data, parameter, holder, base[1].unsqueeze_(0)]
    seen = [(source[0].clone(), source.t().clone(), source.view(-1).clone()) for source in sources]
    base[2].detach()[1:].zero_()
    return seen, base, base[1, 2].detach().view(1)


def case_copies_do_not_alias():
    base = grid()
    copies = [
        torch.cat([base]),
        torch.stack([base]),
        base.repeat(1, 1),
        base.tile(1),
        base.flip(()),
        base.roll(0),
    ]
    copies += [
        base.repeat_interleave(1, 0),
        base.diag(),
        torch.view_copy(base, (12,)),
        base.sum(()),
        base.pow(1),
    ]
    base.add_(1)
    return copies


def case_shape_changes_in_place():
    x = grid()
    alias = x
    x.unsqueeze_(0).transpose_(1, 2)
    first = tuple(alias.shape)
    x.squeeze_(0)
    return first, alias.clone(), x.t_() is alias, alias


def case_shape_change_in_place_keeps_the_gradient():
    def steps(x):
        doubled = x * 2
        doubled.unsqueeze_(1)
        return doubled, (x * 3).t_(), (x[None] * x).squeeze_(0)

    return gradients(lambda x: torch.cat([part.flatten() for part in steps(x)]), sample(3, 4)), steps(grid())


def case_shape_changes_of_views_and_used_results():
    def steps(x):
        hidden = x * 2
        early = hidden.sum(1)
        row = hidden[1]
        row.unsqueeze_(0)
        hidden.t_()
        hidden = hidden.unsqueeze_(0).transpose_(0, 2)
        row.mul_(3)
        last = x.sin()
        return early, row, hidden, last.unsqueeze_(-1)

    return gradients(lambda x: torch.cat([part.flatten() for part in steps(x)]), sample(3, 4)), steps(grid())


def case_shape_change_seen_through_another_name():
    hidden = sample(3, 4).requires_grad_() * 2
    other = hidden
    hidden.unsqueeze_(0)
    return other


def case_shape_change_of_what_a_call_passes_on():
    hidden = sample(3, 4).requires_grad_() * 2
    hidden.contiguous().unsqueeze_(0)
    return hidden


def case_shape_change_seen_by_the_caller():
    def widen(x):
        x.unsqueeze_(0)

    hidden = sample(3, 4).requires_grad_() * 2
    widen(hidden)
    return hidden


def case_frequent_methods_on_awkward_arguments():
    x, scalar, nothing = unknown(grid()), unknown(torch.tensor(2.0)), unknown(torch.zeros(0, 4))
    size = np.prod([2, 3])
    return [
        (x.view(size, 2), x.view(2, size), x.reshape(size, -1), x[:1].expand(size, 4), x.repeat(size, 1)),
        (scalar.view(1), scalar.flatten(), scalar.squeeze(0), scalar.transpose(0, -1), (scalar > 0).sum()),
        (nothing.view(0, 2, 2), nothing.mean(), nothing.mean(0), nothing.repeat(2, 2), nothing.sum(0)),
        ((x * 20).byte().sum(), (x > 3).exp(), x.sum(axis=0, keepdims=True), x.mean(axis=1, keepdims=True)),
    ]


def case_other_objects_keep_their_methods():
    array = unknown(np.arange(6.0).reshape(2, 3))
    names = unknown([3, 1, 2])
    names.sort(reverse=True)
    return (
        array.max(1),
        array.std(),
        array.repeat(2, 0),
        array.transpose(1, 0),
        unknown("a b").split(" "),
        names,
    )


def case_scale_first_signatures():
    x, y, m = sample(3, 3), sample(3, 3, seed=1), sample(3, 3, seed=2)
    return [
        (torch.add(x, 0.5, y), x.sub(2, y), x.clone().add_(-0.1, y), x.add(torch.tensor(2.0), y)),
        (torch.addcmul(x, 2, y, m), x.clone().addcdiv_(-3, y, m), x.addcmul(tensor1=y, tensor2=m, value=2)),
        (
            x.clone().addmm_(1, -2, y, m),
            torch.addmm(2, x, y, m),
            torch.addmm(2, x, 3, y, m),
            x.addmm(2, y, m),
        ),
        (x[0].addmv(2, 3, y, m[0]), x.addr(2, 3, y[0], m[0]), x[None].baddbmm(2, 3, y[None], m[None])),
    ]


def case_uint8_tensors_and_masks():
    small = (grid() * 20).byte()
    mask, index = (grid() > 6).byte(), torch.tensor([2, 0])
    return [
        (
            small.max(1),
            small.flip(0),
            small.index_select(0, index),
            small.sort(descending=True),
            small.triu(),
        ),
        (small.add(100), small.neg(), small.bitwise_not(), small.cumsum(1), small.any(0), small.unique()),
        (torch.where(mask, small, 7), mask.nonzero(), torch.cat([small, mask]), small.clamp(30, 90)),
    ]


def case_half_precision_on_the_cpu():
    x = sample(3, 4).half()
    return x.mul(x), x.max(1), x.std(), x.norm(), x.clamp(min=0), x.sort().values, torch.matmul(x, x.t())


def case_nan_and_infinity():
    x = torch.tensor([[1.0, math.nan, -2.0, math.inf], [-math.inf] * 4, [0.0, -0.0, math.inf, 3.0]])
    return [
        (
            x.max(1),
            x.min(1),
            x.amax(1),
            x.argmax(),
            x.sort(stable=True),
            x.topk(2).values,
            x.median(1).values,
        ),
        (x.cummax(1), x.logsumexp(1), x.sqrt(), x.sign(), x.clamp(min=0), x.nan_to_num(), x.gt(x.flip(1))),
        (
            torch.maximum(x, x.flip(1)),
            torch.fmin(x, x.flip(1)),
            torch.logaddexp(x, x),
            x.isclose(x),
            x.signbit(),
        ),
    ]


def case_large_integers_stay_exact():
    big = torch.tensor([2**60 + 1, -(2**60) - 3])
    return (
        big.div(7, rounding_mode="floor"),
        big.fmod(1000),
        big.clamp(0, 2**60 + 1),
        big.add(2**53 + 1),
        big.max(),
    )


def case_gradients_at_kinks():
    tied = torch.tensor([[0.0, 2.0, 2.0], [0.0, 0.0, -1.0], [1.5, 1.5, 1.5]])
    functions = [
        lambda x: x.max(),
        lambda x: x.max(1).values,
        lambda x: x.amin(1),
        lambda x: x.prod(1),
        lambda x: x.cumprod(1),
        lambda x: x.std(1),
        lambda x: x[:2, 0].norm(),
        lambda x: x.median(),
        lambda x: x.clamp(0, 2),
        lambda x: x.abs(),
        lambda x: x.pow(0),
        lambda x: torch.maximum(x, x.t()),
        lambda x: torch.atan2(x, x.t()),
    ]
    return [gradients(function, tied) for function in functions]


def case_errors_have_pytorchs_classes():
    x = unknown(grid())
    return [
        raises(lambda: x.masked_scatter(x > 3, torch.ones(2))),
        raises(lambda: x.view(5, -1)),
        raises(lambda: x.max(2)),
        raises(lambda: x[:0].max()),
        raises(lambda: x.topk(5)),
        raises(lambda: x.split([1, 1])),
        raises(lambda: x.expand(2, 4)),
        raises(lambda: torch.cat([x, x.t()])),
        raises(lambda: torch.matmul(x, x)),
        raises(lambda: x.long().fmod(0)),
        raises(lambda: x.gather(1, torch.tensor([[4]]))),
        raises(lambda: x.index_select(0, torch.tensor([3]))),
        raises(lambda: x.scatter(1, torch.tensor([[4]]), 1.0)),
    ]


def case_named_results_are_tuples_that_pickle():
    best = grid().max(1)
    copy = pickle.loads(pickle.dumps(best))
    return isinstance(best, tuple), copy.values, copy.indices, type(grid().chunk(2)).__name__


def case_bytes_viewed_as_another_dtype():
    return grid().view(torch.int32)


def case_equality_has_no_tolerance():
    results = []
    for dtype in (torch.float32, torch.float64, torch.bfloat16):
        tiny = torch.tensor([1e-9, 1e-16, 1e-30, 0.0, -0.0, float("inf"), float("nan")]).to(dtype)
        results += [
            tiny == 0,
            tiny != 0,
            tiny == tiny * 0.5,
            tiny.ne(tiny),
            torch.eq(tiny, tiny[1]),
            tiny == 2e-20,
        ]
        results += [torch.equal(tiny[1:3], tiny[2:4]), torch.isin(tiny, tiny[3:4])]
    return results, tiny.float().eq(0), tiny.float().ne(0)


def case_norms_of_tiny_and_huge_vectors():
    tiny = sample(2, 3) * 1e-10
    return (
        gradients(lambda a: torch.nn.functional.normalize(a, dim=-1), tiny),
        tiny.norm(dim=1) * 1e10,
        tiny.std(1) * 1e10,
        (sample(20, 3) * 1e25).norm(dim=1),
    )


def case_long_sum_along_an_axis_keeps_small_terms():
    terms = torch.full((2, 256, 256), 1e-6)
    terms[:, 0, 0] = 36
    return unknown(terms).sum((1, 2)), torch.sum(terms, dim=(-1, -2), keepdim=True)


def case_tensor_class_is_recognised_after_it_was_passed_on():
    def tests(kind):
        return kind is torch.Tensor, kind is not torch.Tensor, issubclass(kind, torch.Tensor)

    return [tests(kind) for kind in (torch.Tensor, type(sample(1)), list)]
