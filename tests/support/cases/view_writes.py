"""Writes through views reach the base, and the gradient sees them."""

import torch
from prelude import gradients, raises, sample


def both(function):
    return gradients(function, sample(3, 4), sample(4, seed=1))


def case_chained_assignment():
    def fill(a, b):
        table = torch.zeros(3, 4)
        for i in range(3):
            for j in range(i + 1):
                table[i][j] = a[i][j] * b[j]
        return table

    return both(fill)


def case_named_row():
    def fill(a, b):
        z = a * 2
        row = z[0]
        row[1] = b[2]
        return z, row

    return both(fill)


def case_base_edited_after_the_view_was_taken():
    def fill(a, b):
        z = a.clone()
        column, flat, corner = z[:, 1], z.view(-1), z[2, 1]
        z[2] = b
        z *= 3
        return column, flat, corner

    return both(fill)


def case_view_of_a_constant_base():
    def fill(a, b):
        z = torch.zeros(4, 3)
        turned = z.t()
        z.view(2, 6)[1, 2:] = b
        z[0].copy_(a[:, 0])
        return z, turned

    return both(fill)


def case_sibling_views_of_a_base_that_is_gone():
    def fill(a, b):
        z = a * 2
        top, middle = z[:2], z[1:]
        del z
        top *= b
        return top, middle

    return both(fill)


def case_every_kind_of_view():
    views = [
        lambda z: z.t(),
        lambda z: z.T,
        lambda z: z.permute(1, 0)[1:],
        lambda z: torch.transpose(z, 0, 1)[::2],
        lambda z: z.reshape(2, 6)[1],
        lambda z: z.t().reshape(-1),  # a copy
        lambda z: z.flatten()[3:7],
        lambda z: z.unsqueeze(0).squeeze(0)[None, 1],
        lambda z: z.narrow(1, 1, 2),
        lambda z: z.diagonal(),
        lambda z: z.select(1, 2),
        lambda z: z[torch.tensor(1)],
        lambda z: z[1, 2],
        lambda z: z[[0, 1]],  # a copy
    ]

    def edit(view, a, b):
        z = a + 1
        view(z).mul_(b[0])
        return z + b

    return [both(lambda a, b, view=view: edit(view, a, b)) for view in views]


def case_augmented_assignment_to_a_slice():
    def edit(a, b):
        z = a.clone()
        z[:, 1:3] *= b[:2]
        z[0] += b
        z[..., 0] /= 2
        z[z > 0] -= 1
        return z

    return both(edit)


def case_overwritten_entries_get_no_gradient():
    def edit(a, b):
        z = a * b
        z[0].zero_()
        z[:, 1].fill_(2)
        z[2, 2] = 0
        return z

    return both(edit)


def case_results_that_only_the_target_saves():
    def edit(a, b):
        results = [a / b, (a * a + 1) ** 3, a.max(0)[0]]
        for result in results:
            result.mul_(2)
            result[0] = 1
        return results

    return both(edit)


def case_residual_additions():
    def block(a, b):
        h = a * b
        same = h
        h += a
        fresh = h * 2
        fresh += b
        fresh *= fresh.detach() + 1
        return same, fresh

    return both(block)


def case_zero_dim_accumulator():
    def total(a, b):
        loss = torch.tensor(0.0)
        alias = loss
        for row in a:
            loss += (row * b).sum()
        return alias

    return both(total)


def case_detached_alias_sees_a_write():
    result = sample(3).requires_grad_() * 2
    detached, data = result.detach(), result.data
    result += 1
    result[0] = 7
    return detached, data


def case_leaves_cannot_be_written_in_the_graph():
    leaf = sample(3).requires_grad_()
    return raises(lambda: leaf.zero_()), raises(lambda: leaf[1:].fill_(1)), leaf


def case_straight_through_data():
    def rounded(a, b):
        z = torch.tanh(a * b)
        z.data = z.data * 0 + 2
        return z

    return both(rounded)


def case_data_edit_between_forward_and_backward():
    weight = sample(3).requires_grad_()
    loss = (weight * weight).sum()
    weight.data[0] = 5
    loss.backward()
    return weight.grad


def case_many_live_views():
    def fill(a, b):
        z = torch.zeros(40, 4)
        rows = [z[i] for i in range(40)]
        for _ in range(100):
            a.view(-1)
        rows[0][:] = b
        z[39] = a[0]
        return z, rows[39]

    return both(fill)


def case_detach_a_result_in_place():
    result = sample(3).requires_grad_() * 2
    result.detach_()
    return result.requires_grad, result.is_leaf, result.grad_fn, result


def case_truncated_backpropagation_by_detaching_in_place():
    weight, states = sample(3).requires_grad_(), [sample(3, seed=1)]
    for _ in range(3):
        states = [states[0] * weight + 1]
        loss = (states[0] + 1).tanh().sum()
        for state in states:
            state.detach_()
        loss.backward()  # what used the state before keeps its history
    return weight.grad, states, states[0].grad


def case_pieces_of_a_view_that_starts_inside_its_memory():
    def pieces(base):
        view = base[1]
        cuts = *view.chunk(2, 1), *view.split([1, 2]), *view.tensor_split(2), *base.chunk(2)[1].chunk(3, 1)
        return view.narrow(1, 1, 2), view.select(0, 2), view.diff(), *cuts

    written = sample(2, 3, 4)
    written[1].narrow(1, 1, 2).zero_()
    rows = [row.unique() for row in torch.tensor([[4, 1, 1], [3, 2, 5]])]
    return pieces(sample(2, 3, 4)), gradients(pieces, sample(2, 3, 4)), written, rows


def case_buffer_is_updated_through_data_before_the_backward_pass():
    codebook, x = sample(4, 3), sample(2, 4, seed=1).requires_grad_()
    loss = (x @ codebook.detach()).sum() + (x[:, :3] * codebook[0]).sum()
    codebook.data.mul_(0.5)
    codebook.data[1][0] = 3.0
    codebook.data.copy_(codebook + 1)
    loss.backward()
    return x.grad, codebook


def case_loss_without_positives_has_a_gradient_of_zeros():
    mask, index = torch.zeros(3, dtype=torch.bool), torch.zeros(0, dtype=torch.long)

    def written(key, value):
        result = torch.ones(3, 4)
        result[key] = value
        return result

    losses = [
        lambda x: written(mask, x[mask] * 2),
        lambda x: written((index, 1), x[index, 1]),
        lambda x: written(slice(0), x[:0]),
        lambda x: torch.ones(3, 4).index_add(0, index, x[index]),
        lambda x: torch.cat([x[mask], torch.ones(1, 4)]),
    ]
    return [gradients(loss, sample(3, 4)) for loss in losses]
