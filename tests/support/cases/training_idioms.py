"""What training loops do between the forward and the backward pass, and the errors that they catch."""

import contextlib
import gc
import io
import itertools
import weakref

import numpy as np
import torch
import torch.nn.functional as F
from prelude import filled, raises, sample
from torch import nn


def network():
    return filled(nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 1)))


def grads(module):
    return [parameter.grad for parameter in module.parameters()]


def case_refilled_array():
    buffer, weight, results = np.zeros((64, 256), "float32"), sample(256, 256), []
    lasting, slow = torch.from_numpy(buffer), sample(300, 300)
    for step in range(1, 7):
        np.copyto(buffer, step)
        slow @ slow @ slow  # keeps the queue busy
        now = torch.as_tensor(buffer)
        results += [F.linear(now, weight), torch.stack([now, lasting]), lasting.sum(1), torch.tanh(now[:2])]
        results += [lasting.double(), lasting.t().contiguous(), lasting.mul(2), lasting.t().reshape(-1)]
    return [result.mean() for result in results]


def case_array_of_a_tensor_is_refilled():
    source, slow, results = torch.zeros(64, 64), sample(300, 300), []
    array = source.numpy()
    for step in range(5):
        array[:] = step
        slow @ slow @ slow
        results.append(torch.exp(source))
    return [result.mean() for result in results]


def case_weights_swapped_for_the_forward_pass():
    net, seen = network(), []
    net[2].weight.register_hook(lambda gradient: seen.append(1) or gradient * 2)
    for step in range(3):  # the gradients add up
        real = [parameter.data for parameter in net.parameters()]
        for parameter in net.parameters():
            parameter.data = parameter.data.sign()
        loss = net(sample(4, 2, 3, seed=step)).square().sum()
        with torch.no_grad() if step == 1 else contextlib.nullcontext():
            for parameter, data in zip(net.parameters(), real):
                parameter.data = data
        loss.backward()
    return grads(net), list(net.parameters()), seen


def case_convolutions_read_the_restored_weights():
    net = filled(nn.Sequential(nn.Conv1d(2, 2, 1), nn.Tanh(), nn.Conv1d(2, 2, 1), nn.Linear(3, 3), nn.Tanh()))
    for restores_first in (True, False, True):
        backups = [parameter.data.clone() for parameter in net.parameters()]
        for parameter in net.parameters():
            parameter.data = parameter.data.sign()
        loss = net(sample(4, 2, 3)).square().sum()
        if not restores_first:
            loss.backward()
        for parameter, backup in zip(net.parameters(), backups):
            parameter.data = backup
        if restores_first:
            loss.backward()
    return grads(net), list(net.parameters())


def case_decoder_tied_to_the_transposed_encoder():
    encoder, decoder = filled(nn.Linear(3, 2)), filled(nn.Linear(2, 3))
    decoder.weight = nn.Parameter(encoder.weight.data.t())
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.1)
    for _ in range(3):
        optimiser.zero_grad()
        decoder(encoder(sample(4, 3))).square().sum().backward()
        optimiser.step()
    return encoder.weight, decoder.weight


def case_frozen_between_the_passes():
    net, results = network(), []
    net[2].weight.register_hook(lambda gradient: gradient * 2)
    for freeze in (False, True, "and thaw", True, False):
        net.requires_grad_(True)
        x = sample(4, 2, 3).requires_grad_()
        loss = net(x).sum()
        if freeze:
            net[0].requires_grad_(False)
            net[2].weight.requires_grad_(False)
            net[4].bias.requires_grad = False
        if freeze == "and thaw":
            net.requires_grad_(True)
        loss.backward()
        results.append([x.grad, *(grad.clone() for grad in grads(net))])
    net.zero_grad()
    loss = net(sample(4, 2, 3)).sum()
    net[2].bias.requires_grad = False
    loss.backward()
    return results, grads(net)


class Quantise(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        return (x / scale).round() * scale

    @staticmethod
    def backward(ctx, gradient):
        return gradient, None


def case_none_from_backward():
    weight, direct, behind, shared, had = (nn.Parameter(sample(3, seed=seed) + 3) for seed in range(5))
    plain = (sample(3) + 3).requires_grad_()
    had.grad = torch.ones(3)

    def loss():
        scales = (direct, direct, behind.exp() * 0.1, shared, had, plain)
        return sum(Quantise.apply(weight, scale).square().sum() for scale in scales) + shared.sum()

    loss().backward()
    asked = torch.autograd.grad(loss(), [weight, direct, behind, shared], allow_unused=True)
    return [leaf.grad for leaf in (weight, direct, behind, shared, had, plain)], asked


def case_optimiser_steps_in_hooks():
    net = network()
    optimisers = {parameter: torch.optim.SGD([parameter], lr=0.5) for parameter in net.parameters()}

    def step(parameter):
        optimisers[parameter].step()
        optimisers[parameter].zero_grad()

    for parameter in net.parameters():
        parameter.register_post_accumulate_grad_hook(step)
    for _ in range(2):
        net(sample(4, 2, 3)).square().mean().backward()
    return list(net.parameters()), grads(net)


def case_hooks_under_grad():
    x = sample(3).requires_grad_()
    x.register_hook(lambda gradient: gradient * 5)
    hidden = x * 2
    calls = []
    hidden.register_hook(lambda gradient: calls.append(1) or gradient + 1)
    of_leaf = torch.autograd.grad(hidden.square().sum(), x, retain_graph=True)
    return of_leaf, torch.autograd.grad(hidden.square().sum(), hidden), x.grad, calls


def case_retained_gradient_follows_writes():
    x = sample(4).requires_grad_()
    hidden = x * 2
    hidden.retain_grad()
    hidden += 1
    hidden.mul_(3)
    hidden[0] = 0
    for _ in range(2):
        hidden.square().sum().backward(retain_graph=True)
    return hidden.grad, x.grad


def case_views_of_a_whole_tensor_have_their_own_gradients():
    makers = [
        lambda h: h[:, :8],
        lambda h: h[...],
        lambda h: h[:],
        lambda h: h[0:2, :],
        lambda h: h.view(2, 3),
        lambda h: h.view_as(h),
        lambda h: h.reshape(2, 3),
        lambda h: h.reshape(h.shape),
        lambda h: torch.reshape(h, (2, -1)),
        lambda h: h.expand(2, 3),
        lambda h: h.expand_as(h),
        lambda h: h.narrow(0, 0, 2),
        lambda h: h.squeeze(),
        lambda h: h.squeeze(0),
        lambda h: h.permute(0, 1),
        lambda h: h.transpose(1, 1),
        lambda h: h.chunk(1)[0],
        lambda h: h.split(5)[0],
        lambda h: h.repeat(1, 1),
        lambda h: torch.cat([h]),
        lambda h: F.pad(h, (0, 0)),
        lambda h: h.flatten(1),  # these are the tensor itself
        lambda h: h.float().contiguous(),
    ]
    results = []
    for make in makers:
        x = sample(2, 3).requires_grad_()
        hidden = x * 2
        view = make(hidden)
        view.register_hook(lambda gradient: gradient * 10)
        (view.sum() + hidden.square().sum()).backward()
        results.append(x.grad.sum())
    return torch.stack(results)


def case_expanded_result_sees_later_writes():
    x = sample(1, 3).requires_grad_()
    base = x * 2
    wide = base.expand(2, 3)
    base.mul_(3)
    base[0, 1] = 5
    wide.square().sum().backward()
    return wide, x.grad


def case_states_written_while_their_views_are_kept():
    results = []
    for axis in (0, 1):
        weight = (sample(3, 3) * 0.5).requires_grad_()
        states, kept = torch.zeros(31, 31, 3), []
        states[0] = states[:, 0] = sample(31, 3)
        at = [(slice(None),) * axis + (step,) for step in range(31)]
        ahead = states[at[25]]
        for step in range(30):
            states[at[step + 1]] = torch.tanh(states[at[step]].clone() @ weight)
            states[at[step + 1]] = states[at[step + 1]].clone().softmax(-1) + 1
            kept.append(states[at[step + 1]])
        states[at[28]] *= 2
        (torch.stack(kept).square().mean() + ahead.sum() + states[3, 4].sum()).backward()
        results.append((weight.grad, ahead, kept[27]))
    return results


class Diverged(Exception):
    pass


class Failing(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        raise KeyError("stop")


def case_errors_leave_the_backward_pass_as_they_are():
    def guard(gradient):
        raise Diverged

    x = sample(2).requires_grad_()
    hidden = x * 2
    hidden.register_hook(guard)
    try:
        hidden.sum().backward()
    except Diverged:
        return raises(Failing.apply(x).sum().backward), torch.is_grad_enabled()


def case_handlers_take_the_kinds_that_pytorch_raises():
    x, kinds = sample(2, 3), []
    attempts = [
        lambda: x.view(4, -1),
        lambda: x.item(),
        lambda: x + sample(2),
        lambda: x.permute(0, 1, 2),
        lambda: x.double() @ x.t(),
        lambda: F.mse_loss(x, sample(4)),
        lambda: x.size(5),
        lambda: x.mean(-4),
        lambda: x.unsqueeze(7),
        lambda: x.squeeze(7),
        lambda: x.flatten(3),
        lambda: F.dropout(x, 2.0),
        lambda: int("x"),
        lambda: np.ones(2) + np.ones(3),
    ]
    for attempt in attempts:
        try:
            attempt()
        except ValueError:
            kinds.append("value")
        except (KeyError, IndexError):
            kinds.append("index")
        except RuntimeError as error:
            kinds.append("runtime" if str(error) else "")
    with contextlib.suppress(RuntimeError):
        x.reshape(5)
    return kinds


class Keepsake:
    """Lives as long as the graph whose context holds it."""


class Keeping(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, keepsake, in_place):
        ctx.keepsake = keepsake
        result = x.mul_(2) if in_place else x * 2
        ctx.mark_dirty(*[x] * in_place)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2, gradient, None, None


def case_graphs_are_freed():
    weight, freed = sample(3).requires_grad_(), []
    uses = [
        lambda y: None,
        lambda y: y.grad_fn,
        lambda y: Keeping.apply(y, y, None, False),
        lambda y: y.sum().backward(retain_graph=True),
        lambda y: torch.autograd.grad(y.sum(), weight, retain_graph=True),
        lambda y: (y.data, y.view(3, 1).data, setattr(y[1:], "label", "tail")),
    ]
    for in_place, use in itertools.product((False, True), uses):
        keepsake = Keepsake()
        freed.append(weakref.ref(keepsake))
        use(Keeping.apply(weight * 2, weight, keepsake, in_place))
    del keepsake
    for _ in range(300):  # tables of aliases are swept as they are used
        (weight * 2).view(3, 1).data.label = "other"
    gc.collect()
    return [reference() is None for reference in freed]


def case_large_weights_from_a_file_can_be_trained():
    file = io.BytesIO()
    torch.save(torch.ones(512, 600), file)
    weight, other = (nn.Parameter(torch.load(io.BytesIO(file.getvalue()))) for _ in range(2))
    (weight * weight).sum().backward()
    torch.optim.SGD([weight], lr=0.25).step()
    return weight.mean(), other.mean()
