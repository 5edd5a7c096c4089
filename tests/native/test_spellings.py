"""Native spellings and thin helpers give PyTorch's results, with the facts of a real run and no fall-back."""

import functools

import pytest

from conformance.harness import (
    PRELUDE,
    TARGETS,
    assert_same_outcome,
    case_names,
    migrated,
    run_cases,
)
from tests.native.helpers import recorded

PROGRAM = """
import types

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from einops.layers.torch import Rearrange
from prelude import filled, gradients, sample

ByteTensor = torch.cuda.ByteTensor if torch.cuda.is_available() else torch.ByteTensor


def scores(q, k):
    return q @ k.transpose(-2, -1)


def total(x):
    return x.sum(0)


def case_best_entries():
    x = sample(3, 4)
    return x.max(1)[1], x.detach().min(dim=0).values, float(x[:1].detach().max(1)[0])


def case_product_with_a_transpose():
    return gradients(scores, sample(2, 3, 4), sample(2, 5, 4, seed=1))


def case_cast_of_an_array():
    image = np.arange(24, dtype="uint8").reshape(2, 4, 3)
    return torch.from_numpy(image).permute(2, 0, 1).float(), torch.from_numpy(image).float()


def case_sizes_as_a_whole():
    x = sample(2, 6)
    shape = x.size()[:-1] + (2, 3)
    return x.view(*shape), torch.ones(*x.shape[:1]), torch.tensor(x.shape)


def case_byte_mask():
    x = torch.zeros(3)
    kept = ByteTensor([1, 0, 1])
    x[kept] = torch.tensor([2.0, 3.0])
    return x


def case_sum_of_floats():
    return total(sample(3, 2))


def case_unseen_sum_of_bytes():
    return total(torch.full((3,), 200, dtype=torch.uint8))


def opposites(x):
    return -x, (-x).abs(), x.neg(), x.square(), x.sign()


def case_opposites_of_floats():
    return opposites(sample(3))


def case_unseen_opposites_of_integers():
    return opposites(torch.tensor([3, -2]))


def case_logits_of_zero():
    logits, target = torch.tensor([0.0, 0.0, 30.0, -200.0]), torch.tensor([1.0, 0.0, 0.25, 1.0])
    by_function = gradients(lambda x: F.binary_cross_entropy_with_logits(x, target), logits)
    return by_function, gradients(lambda x: nn.BCEWithLogitsLoss(reduction="none")(x, target), logits)


def case_smoothed_labels():
    criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
    return gradients(lambda x: criterion(x, torch.tensor([0, 3, 1])), sample(3, 4))


def case_running_variance_of_a_layer_called_twice():
    norm = nn.BatchNorm1d(2)
    found = gradients(lambda x: norm(x) * norm(x[:2] + 1).sum(), sample(3, 2))
    return found[0], norm.running_var, norm.running_mean


def case_rmsprop_with_small_gradients():
    weight = nn.Parameter(sample(4))
    optimizer = torch.optim.RMSprop([weight], lr=0.1)
    for step in range(3):
        optimizer.zero_grad()
        (weight * sample(4, seed=step) * 1e-7).sum().backward()
        optimizer.step()
    return weight.detach()


class Records(torch.utils.data.Dataset):
    asked = 0

    def __len__(self):
        return 6

    def __getitem__(self, index):
        self.asked += 1
        return {"image": torch.ones(2), "pair": (np.zeros(1), 3), "name": "a"}


def case_a_loader_without_workers_reads_nothing_ahead():
    records = Records()
    return next(iter(torch.utils.data.DataLoader(records, 2, shuffle=True))), records.asked


def case_unseen_attribute_of_another_object():
    def read(value):
        return value.layout, value.nbytes, value.is_sparse

    return read(types.SimpleNamespace(layout="wide", nbytes=3, is_sparse=True))


def case_unseen_new_data_keeps_the_gradient():
    weight = nn.Parameter(sample(3))
    (weight * weight).sum().backward()
    weight.data = sample(3, seed=1)
    return weight.grad, weight.detach()


def case_unseen_update_of_data_keeps_the_gradient():
    weight, holder = nn.Parameter(sample(3)), types.SimpleNamespace(data=1)
    (weight * weight).sum().backward()
    weight.data *= 0.5
    weight.data **= 2
    holder.data += 2
    return weight.grad, weight.detach(), holder.data


def case_manual_descent_keeps_the_gradient():
    weight = nn.Parameter(sample(3))
    (weight * weight).sum().backward()
    weight.data -= 0.1 * weight.grad.data
    return weight.grad, weight.detach()


def case_unseen_new_data_gets_the_gradient_of_earlier_uses():
    bias, x = nn.Parameter(sample(3)), sample(3, seed=1)
    for _ in range(3):
        bias.data = bias.data * 2
        x = (x + bias).tanh()
    x.sum().backward()
    return bias.grad


def case_unseen_cast_of_a_layer_keeps_its_counter():
    def widened(thing):
        return thing.double()

    layer = filled(nn.Linear(2, 2))
    layer.register_buffer("count", torch.tensor([3]))
    return [(each.count, each.weight.detach()) for each in map(widened, [layer])], widened(sample(2))


def case_unseen_contiguous_leaves_the_view_alone():
    x = sample(2, 3)
    turned = x.t()
    copy = turned.contiguous()
    x += 1
    return turned + 0, copy


def case_unseen_written_result_keeps_its_values_after_the_backward_pass():
    x = sample(2, 3).requires_grad_()
    ratio = x / (x.detach().abs() + 1)
    ratio.addcmul_(x, x)
    loss = (ratio * 2).sum()
    loss.backward()
    return ratio.detach(), x.grad


def case_cells():
    x, lstm, gru = sample(2, 3), filled(nn.LSTMCell(3, 4)), filled(nn.GRUCell(3, 4))
    hidden, cell = lstm(x, lstm(x))
    last = gru(x, gru(x))
    (hidden * cell + last).sum().backward()
    return hidden, cell, last, [p.grad for layer in (lstm, gru) for p in layer.parameters()]


def case_padded_batch():
    rows = [sample(2, 3).requires_grad_(), sample(4, 3).requires_grad_()]
    batch = nn.utils.rnn.pad_sequence(rows, padding_value=-1.5)
    (batch * batch).sum().backward()
    words = nn.utils.rnn.pad_sequence([torch.tensor([1, 2]), torch.tensor([3])], batch_first=True)
    return batch, rows[0].grad, words


def case_policy_over_classes():
    found = []
    for shape in ((4,), (2, 4)):
        scores = sample(*shape).requires_grad_()
        action = sample(*shape, seed=1).argmax(-1)
        by_odds = torch.distributions.Categorical(scores.exp())
        by_logits = torch.distributions.Categorical(logits=scores)
        for policy in (by_odds, by_logits):
            found += [policy.log_prob(action), policy.entropy(), policy.probs, policy.logits]
            found += [policy.sample() * 0, policy.sample((3,)) * 0]
        (by_odds.log_prob(action) + by_logits.entropy()).sum().backward()
        found.append(scores.grad)
    return found


def case_normal_policy():
    mean, spread = sample(2, 3).requires_grad_(), sample(3, seed=1).requires_grad_()
    policy = torch.distributions.Normal(mean, spread.exp())
    chances = policy.log_prob(sample(2, 3, seed=2))
    (chances + policy.entropy()).sum().backward()
    drawn, through = policy.sample((5,)), policy.rsample()
    fixed = torch.distributions.Normal(mean, 0.5).stddev
    return chances, mean.grad, spread.grad, drawn * 0, drawn.requires_grad, through.requires_grad, fixed


def case_soft_target_gets_its_gradient():
    inputs = sample(4), sample(4, seed=1)
    return gradients(lambda x, y: F.binary_cross_entropy(x.sigmoid(), y.sigmoid()), *inputs)


def case_frequent_functions():
    x, labels = sample(3, 4), torch.tensor([2, 0, 1])
    hot = torch.zeros(3, 4).scatter_(1, labels.unsqueeze(1), 1)
    rows, columns = torch.meshgrid(torch.arange(2), torch.arange(3), indexing="ij")
    image, kernel = sample(1, 2, 5, 5), sample(2, 2, 3, 3)
    torch.cuda.empty_cache()
    made = x.new_tensor([1, 2]), torch.as_tensor([1.5, 2]), torch.rand_like(x) * 0
    pictures = F.conv2d(image, kernel, None, 2, 1), F.conv_transpose2d(image, kernel, None, 2, 1, 1)
    return hot, rows, columns, made, pictures, F.embedding(labels, x), x.flip(0), (x > 0).nonzero()


def case_frequent_reductions():
    x = sample(3, 4).abs()
    chosen = x.masked_select(x > 1), x.masked_select(x > 99), x.masked_select(x[0] > 1)
    sure = torch.bernoulli((x > 1).float())
    return torch.logsumexp(x * 1000, 1), x.prod(), x.prod(1), torch.tensor([2, 3]).prod(), chosen, sure


def case_divergence_and_similarity():
    odds = torch.tensor([[0.0, 0.25, 0.75], [0.5, 0.5, 0.0]])
    found = [nn.KLDivLoss(reduction="batchmean")(sample(2, 3), odds), F.kl_div(sample(2, 3), odds)]
    found.append(gradients(lambda x, y: F.kl_div(x, y.exp(), reduction="sum"), sample(2, 3), odds))
    found.append(gradients(lambda x, y: F.cosine_similarity(x, y, -1), sample(2, 3), sample(1, 3, seed=1)))
    return found, F.cosine_similarity(odds * 1e-6, odds * 1e-5), F.cosine_similarity(odds * 0, odds)


def case_einsum_of_a_list():
    x, y = sample(2, 3), sample(3, 4)
    pair = [x, y]
    return torch.einsum("nc,ck->nk", [x, y]), torch.einsum("nc,ck->nk", pair), x.abs().type(torch.uint8)


def case_bilinear_to_a_size():
    def resized(x, size, aligned):
        return F.interpolate(x, size=size, mode="bilinear", align_corners=aligned)

    return [
        gradients(lambda x: resized(x, size, aligned), sample(1, 2, *shape))
        for shape in ((4, 5), (1, 1), (1, 3))
        for size in ((7, 3), (1, 1), (1, 6), 2, (4, 5))
        for aligned in (False, True, None)
    ]


def case_attention_with_masks():
    found, future = [], torch.ones(3, 3).triu(1) > 0
    padding = torch.tensor([[False, False, True], [False, False, False]])
    masks = [{}, {"attn_mask": future}, {"attn_mask": sample(3, 3)}, {"attn_mask": sample(4, 3, 3)}]
    masks += [{"key_padding_mask": padding}, {"key_padding_mask": padding, "attn_mask": future}]
    for first, shape in ((True, (2, 3, 4)), (False, (3, 2, 4))):
        layer = filled(nn.MultiheadAttention(4, 2, batch_first=first))
        x, y = sample(*shape), sample(*shape, seed=1)
        for mask in masks:
            found.append(gradients(lambda a, b: layer(a, b, b, **mask), x, y))
            found.append(gradients(lambda a: layer(a, a, a, need_weights=False, **mask)[0], x))
        found += [layer(x, y, x, average_attn_weights=False), [each.grad for each in layer.parameters()]]
    return found


def case_moving_average():
    slow, fast = nn.Parameter(sample(3)), nn.Parameter(sample(3, seed=1))
    with torch.no_grad():
        slow.lerp_(fast, 1 - 0.9)
    return slow


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        return x * scale

    @staticmethod
    def backward(ctx, gradient):
        return gradient, None


def case_unseen_gradient_that_a_function_withholds():
    x, scale = sample(2).requires_grad_(), sample(2).requires_grad_()
    Scaled.apply(x, scale).sum().backward()
    return x.grad, scale.grad is None


def case_unseen_logarithm_of_a_small_probability():
    return F.softmax(torch.tensor([[0.0, -70.0]]), 1).log()


def case_unseen_narrow_from_the_end():
    return sample(3, 4).narrow(1, -2, 2)


def bump(count, step):
    count += step


def case_unseen_write_to_a_tensor_without_axes():
    def doubled(a):
        total = a.sum()
        bump(total, total * 3)
        return total

    count = torch.tensor(3)
    bump(count, 2)
    return count, gradients(doubled, sample(2))


def root(x):
    return x.pow(0.5)


def case_root_of_floats():
    return root(sample(2).abs())


def case_unseen_root_of_integers():
    return root(torch.tensor([4, 2]))


def case_gradient_of_a_normalisation_with_a_large_epsilon():
    return gradients(lambda x: F.normalize(x, eps=0.01), sample(2, 3))


def case_gradient_of_the_target_of_a_cross_entropy():
    p, q = sample(3).sigmoid(), sample(3, seed=1).sigmoid()
    return gradients(lambda a, b: F.binary_cross_entropy(a, b), p, q), gradients(nn.BCELoss(), p, q)


def expert(x, chosen):
    layer, weight = filled(nn.Linear(3, 4)), sample(3, 2).requires_grad_()
    rows = x[chosen]
    (layer(rows).sum() + (rows @ weight).sum()).backward()
    return layer.weight.grad, weight.grad


def case_selection_of_rows():
    return expert(sample(2, 3), torch.tensor([True, False]))


def case_unseen_selection_of_no_row():
    return expert(sample(2, 3), torch.tensor([False, False]))


def case_frozen_layer_norm():
    norm = filled(nn.LayerNorm(3))
    norm.weight.requires_grad = False
    return gradients(norm, sample(2, 3)), norm.bias.grad


def case_embedding_with_padding():
    fresh, loaded = nn.Embedding(4, 2, padding_idx=1), filled(nn.Embedding(4, 2, padding_idx=-3))
    rows = loaded(torch.tensor([[1, 3, 1]]))
    rows.sum().backward()
    return fresh.weight[1].detach(), rows, loaded.weight.grad


def case_rearranging_layer():
    return nn.Sequential(Rearrange("b (h w) -> w b h", w=2))(sample(3, 4))


def case_choice_between_a_number_and_a_tensor():
    x, n = sample(4), torch.arange(4)
    return torch.where(x > 0, x, 0), torch.where(x > 0, float("-inf"), x), torch.where(n > 1, -1, n)


def case_device_that_is_only_passed_on():
    *_, length, device = *sample(2, 3).shape, sample(1).device
    x = sample(2)
    rows, place = x.shape[0], x.device
    window = torch.hann_window(3, device=place)
    return torch.arange(length, device=device), torch.ones(rows, device=place), window


def case_a_tensor_chooses_a_child():
    layers, sizes = nn.ModuleList([nn.Tanh(), nn.Sigmoid()]), [2, 3]
    either = [layers[pick](sample(1)) for pick in (0, torch.tensor([1]))]
    return either, [layers[pick[0]](sample(sizes[pick])) for pick in torch.tensor([[1], [0]])]


def case_questions_to_a_dtype():
    dtype = torch.float32
    is_whole = not (sample(1).long()
        .dtype.is_floating_point)
    return is_whole, dtype.is_floating_point, torch.arange(2).dtype.is_floating_point, not dtype.is_complex


def case_mask_written_in_place():
    def attend(x):
        scores = x * 2
        scores.masked_fill_(x > 1, -1e9)
        return torch.softmax(scores, -1)

    return gradients(attend, sample(2, 4))


def blank_out(x, chosen):
    x.masked_fill_(chosen, 0.0)


def case_unseen_mask_written_into_a_strided_view():
    x = sample(3, 4)
    blank_out(x.t()[1:], torch.tensor([True, False, True]))
    return x


def case_unseen_functions_of_complex_numbers():
    def each(pairs):
        z = torch.view_as_complex(pairs)
        return torch.view_as_real(z.exp() + z.sin() + z.log() + z.tanh() + z.square() + z.sqrt()), z.abs()

    return gradients(each, sample(3, 2))


def case_parts_of_complex_numbers():
    z = torch.view_as_complex(sample(3, 2))
    return z.real + 1, z.imag + 1


def case_unseen_gradient_of_the_greatest_among_ties():
    return gradients(lambda x: torch.max(x) + torch.min(x), torch.tensor([1.0, 3.0, 3.0]))


def case_products_with_a_vector():
    batch, vector = sample(2, 3, 4, 4), sample(4, seed=1)
    return gradients(lambda a, b: (a @ b, b @ a, a[0, 0] @ b, torch.matmul(a, b)), batch, vector)


def case_copy_of_a_value_on_two_lines():
    kept, x = torch.zeros(2), sample(2)
    kept.copy_(
        x * 2 +
        1)
    return kept


def case_unseen_write_through_a_view_outside_the_graph():
    points = sample(2, 3)
    points[0].add_(sample(3, seed=1).sign())
    return points


def case_unseen_write_through_a_view_of_a_value_in_the_graph():
    points = sample(2, 3)
    points[0].add_(sample(3).requires_grad_())
    return points


def case_writes_by_indices_and_slices():
    def written(a, values):
        x, y, picked = a * 2, torch.zeros(3, 4), torch.tensor([2, 0])
        x[:, picked] = values
        x[a[:, 0] > 0, 1] = 5.0
        x[1, picked] += values[0]
        y[..., picked] = values[1]
        y[None, picked, 3] = values[2]
        return x, y

    return gradients(written, sample(3, 4), sample(3, 2, seed=1))


def case_write_by_indices_in_double_precision():
    def written(values):
        x = torch.zeros(3, 2, dtype=values.dtype)
        x[torch.tensor([2, 0])] = values
        return x.float()

    return gradients(written, torch.from_numpy(np.arange(4.0).reshape(2, 2)))


def parts_of(row):
    holder = torch.zeros(2, 4)
    holder.data = row
    kept = row.detach().cpu().t(), row.data[1], nn.Parameter(row)[1], holder[1]
    return kept, row.narrow(1, 1, 2), torch.unique(row[0].long())


def case_views_of_a_view_that_starts_inside_its_memory():
    return parts_of(sample(3, 2, 4)[1] * 9), parts_of((sample(3, 2, 4) * 9)[1])


def case_unseen_views_of_a_view_that_starts_inside_its_memory():
    def second(row):
        return row.detach()[1], row.narrow(1, 1, 2)

    x = sample(3, 2, 4)
    return second(x[1]), x[2].data.view(-1)


def case_unseen_rectifier_on_a_view():
    hidden = sample(3, 4).requires_grad_() * 2
    F.relu(hidden[:, 1], inplace=True)
    return hidden


def case_unseen_selection_by_an_index_without_axes():
    return torch.index_select(sample(3, 2), 0, torch.tensor([2, 1])[0])


def case_selections_by_keywords():
    x, index = sample(3, 2), torch.tensor([[1], [0], [1]])
    return x.gather(dim=1, index=index), torch.index_select(x, dim=0, index=index.flatten())


def case_where_as_a_method():
    chosen, kept = torch.tensor([True, True, False]), torch.tensor([True, False, False])
    return chosen.where(kept, ~chosen), torch.where(chosen, kept, ~chosen), sample(3).where(kept, 0.5)


def case_unseen_where_as_a_method():
    def choose(x, condition):
        return x.where(condition, 0.5)

    return choose(sample(3), torch.tensor([True, False, False]))


class Wrapped:
    __torch_function__ = classmethod(lambda cls, function, types, args, kwargs=None: args[0] * 3)

    def __rmul__(self, other):
        return other * 3


def case_product_with_a_wrapper():
    def scaled(x, wrapper):
        return x * wrapper

    return scaled(sample(2), Wrapped())


def case_sizes_of_new_tensors():
    drawn = torch.randint(3, (2,)), torch.randint(3, size=(4,)), torch.randint(low=5, high=6, size=(1,))
    return torch.Tensor(2, 3).zero_(), [each // 3 for each in drawn]


def case_unseen_sum_of_an_array():
    def total(values):
        return values.sum(0), values.sum()

    return [each.tolist() for each in total(np.ones((2, 3)))], total(torch.ones(2, 3))


def case_unseen_retained_gradient():
    x = sample(3).requires_grad_()
    hidden = 2 * x
    torch.Tensor.retain_grad(hidden)
    (hidden * hidden).sum().backward()
    return hidden.grad
"""
SOURCES = {"program.py": PROGRAM, "prelude.py": PRELUDE}
CASES = case_names("program", PROGRAM)

# On inputs that no run has shown, a spelling may raise.
RAISES = {
    ("case_unseen_selection_by_an_index_without_axes", "paddle"): "must be 1-D",
    **{("case_unseen_rectifier_on_a_view", each): "M102 a write" for each in TARGETS},
    **{
        ("case_unseen_write_through_a_view_of_a_value_in_the_graph", each): "M102 a write" for each in TARGETS
    },
    ("case_unseen_selection_of_no_row", "paddle"): "Required tensor shall not be nullptr",
    ("case_unseen_functions_of_complex_numbers", "oneflow"): "OneFlow has no complex dtype",
}


@functools.cache
def evidence():
    return recorded(SOURCES, [case for case in CASES if "unseen" not in case])


@functools.cache
def port(target):
    return migrated(SOURCES, target, evidence=evidence())


@functools.cache
def outcomes(framework):
    return run_cases(SOURCES if framework == "torch" else port(framework), CASES, framework)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", CASES)
def test_case(case, target):
    if error := RAISES.get((case.partition(":")[2], target)):
        assert error in outcomes(target)[case]["error"]
    else:
        assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])


@pytest.mark.parametrize(
    "spelling",
    [
        "paddle.matmul(q, k, transpose_y=True)",
        "x.argmax(axis=1), x.detach().min(axis=0), float(x[:1].detach().max(axis=1).item())",
        'paddle.to_tensor(image.transpose(2, 0, 1).astype("float32", "C"), place="cpu")',
        "x.view(shape)",
        "x[kept.bool()] =",
        "compat.wide_sum(x, 0)",
        "paddle.where(x > 0, x, 0.0)",
        "rows, place = x.shape[0], x.place",
        "scores.masked_fill_(x > 1, -1e9)",
    ],
)
def test_paddle_reads_as_its_own(spelling):
    assert spelling in port("paddle")["program.py"]
