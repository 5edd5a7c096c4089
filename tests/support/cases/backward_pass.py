"""Grad modes, `.grad`, custom functions, second derivatives and checkpoints."""

import copy

import torch
import torch.nn.functional as F
from prelude import filled, gradients, raises, sample
from torch import nn
from torch.utils.checkpoint import checkpoint

KNOWN = {
    "case_grad_inside_grad_above_a_hook": {"paddle": "the hook would get its gradient in parts"},
}


def leaf(seed=0):
    return sample(4, seed=seed).requires_grad_()


def case_modes_on_generators_and_after_errors():
    @torch.no_grad()
    def modes():
        sent = yield torch.is_grad_enabled()
        yield sent, torch.is_grad_enabled()

    @torch.no_grad
    def fail():
        raise KeyError

    generator = modes()
    return next(generator), torch.is_grad_enabled(), generator.send(1), raises(fail), torch.is_grad_enabled()


def case_mode_as_a_statement():
    torch.set_grad_enabled(False)
    off = (leaf() * 2).requires_grad
    with torch.enable_grad():
        on = (leaf() * 2).requires_grad
    still_off = torch.is_grad_enabled()
    torch.set_grad_enabled(True)
    return off, on, still_off, (leaf() * 2).requires_grad


def case_editing_gradients():
    x = leaf()
    (x * x).sum().backward()
    first = x.grad
    x.grad = None
    (x * 3).sum().backward()
    x.grad[0] = 0
    x.grad *= 2
    x.grad.data = x.grad.data + 1
    second = x.grad
    x.grad = torch.ones(4)
    x.sum().backward()
    third = x.grad.clone()
    x.grad.zero_()
    return first, second, third, x.grad


def case_unused_and_repeated_inputs():
    x, used_before, unused = leaf(), leaf(1), leaf(2)
    (used_before * 2).sum().backward()
    inputs = [x, used_before, unused, x]
    return (
        torch.autograd.grad((x * x).sum(), inputs, allow_unused=True),
        torch.autograd.grad((x * x).sum(), inputs, materialize_grads=True),
        raises(lambda: torch.autograd.grad(x.sum(), inputs)),
        torch.autograd.grad(x, x, torch.ones(4)),
    )


def case_hooks_run_once_and_in_order():
    x, seen = leaf(), []
    hidden = x * 2
    for tensor in (x, hidden):
        tensor.register_hook(seen.append)
        tensor.register_hook(lambda grad: grad * 3)
        tensor.register_hook(seen.append)
    for _ in range(2):
        hidden.sum().backward(retain_graph=True)
    return seen, x.grad


def penalty(function):
    x = sample(2, 4).requires_grad_()
    (slope,) = torch.autograd.grad((function(x) * sample(2, 4, seed=1)).sum(), x, create_graph=True)
    (slope * slope).sum().backward()
    return slope, x.grad


def case_penalty_through_activations():
    functions = [
        F.gelu,
        F.silu,
        torch.tanh,
        torch.sigmoid,
        F.softplus,
        lambda x: F.leaky_relu(x * x - 1, 0.2),
    ]
    return [penalty(function) for function in functions]


def case_penalty_through_softmax():
    return penalty(lambda x: F.softmax(x, 1)), penalty(lambda x: F.log_softmax(x, 1))


def case_penalty_through_norms():
    return penalty(lambda x: x.norm(dim=1, keepdim=True)), penalty(lambda x: F.layer_norm(x, (4,)))


def case_penalty_through_subscripts():
    return penalty(lambda x: x[[1, 1]] * x[:, 1:2] * x[0])


def case_penalty_through_pieces():
    functions = [
        lambda x: torch.stack(x.unbind(1)[::-1], 1) * x,
        lambda x: torch.cat(x.chunk(3, 1)[::-1], 1) * x.split([1, 3], 1)[0],
        lambda x: x.clamp(-1, 1) * x.narrow(1, -1, 1) * x.flatten()[2],
    ]
    return [penalty(function) for function in functions]


def case_penalty_of_a_critic():
    critic = filled(nn.Sequential(nn.Conv2d(1, 2, 3), nn.LeakyReLU(0.2, True), nn.Flatten(), nn.Linear(8, 1)))
    image = sample(2, 1, 4, 4).requires_grad_()
    score = critic(image)
    slope = torch.autograd.grad(score, image, torch.ones_like(score), create_graph=True)[0]
    ((slope.view(2, -1).norm(2, dim=1) - 1) ** 2).mean().backward()
    return critic[0].weight.grad, critic[3].weight.grad


def case_graph_kept_in_grad():
    x = leaf()
    (x * x * x).sum().backward(create_graph=True)
    return torch.autograd.grad(x.grad.sum(), x)


def case_graph_kept_in_the_grad_of_every_leaf():
    held, layer = {"a": (leaf(1),)}, filled(nn.Linear(4, 1))
    for _ in range(2):
        (layer(held["a"][0]) ** 3).sum().backward(create_graph=True)
    leaves = [held["a"][0], *layer.parameters()]
    return torch.autograd.grad(sum((one.grad**2).sum() for one in leaves), leaves)


class Mixed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, label, a, nothing, b, constant):
        ctx.save_for_backward(a, None, b)
        ctx.label, order = label, (a > 0).float()
        ctx.mark_non_differentiable(order)
        return a * b, order, ctx.needs_input_grad, a.long(), a + 1

    @staticmethod
    def backward(ctx, grad, order, needs, whole, unused):
        a, _, b = ctx.saved_tensors
        return None, grad * b + unused + order, None, grad * a * len(ctx.label), None


def case_function_with_mixed_arguments_and_results():
    a, b = sample(3, 4).requires_grad_(), leaf(1)
    results = Mixed.apply("ab", a, None, b, sample(1))
    results[0].sum().backward()
    return results, results[1].requires_grad, results[3].requires_grad, a.grad, b.grad


class Exp(torch.autograd.Function):
    @staticmethod
    def forward(x, scale=2):
        return (x * scale).exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.scale = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0] * ctx.scale, None


def case_function_with_a_saved_result_differentiated_twice():
    return penalty(Exp.apply)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, other):
        return x

    @staticmethod
    def backward(ctx, grad):
        return -grad, None


def case_function_that_returns_its_input():
    return gradients(lambda a, b: Reverse.apply(a, b) + b, sample(4), sample(4, seed=1))


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        grad *= 5
        return grad


def case_function_in_place():
    def run(a):
        h = a + 1
        Double.apply(h)
        return h

    return gradients(run, sample(4))


def case_checkpoint_gives_parameters_their_gradients():
    layer, results = filled(nn.Linear(4, 4)), []
    for reentrant, x in ((True, leaf()), (False, sample(4))):
        layer.zero_grad()
        out = checkpoint(
            lambda a, k: checkpoint(layer, a, use_reentrant=False).tanh() * k, x, 2, use_reentrant=reentrant
        )
        out.sum().backward()
        results += [out, x.grad, layer.weight.grad, layer.bias.grad]
    out = checkpoint(lambda *, pair: {"y": layer(pair[0]) ** 2}, pair=[sample(4)], use_reentrant=False)
    return results, torch.autograd.grad(out["y"].sum(), layer.weight)


def case_checkpoint_replays_dropout_and_runs_twice():
    calls = []

    def noisy(a):
        calls.append(1)
        return F.dropout(a, 0.5) * a

    x = sample(50).requires_grad_()
    out = checkpoint(noisy, x, use_reentrant=False)
    between = torch.rand(60).tolist()
    out.sum().backward()
    return (
        torch.allclose(x.grad, 2 * out / x),
        len(calls),
        set(between) & set(torch.rand(120).tolist()) == set(),
    )


def case_checkpoint_without_inputs_in_the_graph():
    return checkpoint(filled(nn.Linear(4, 1)), sample(4), use_reentrant=True).requires_grad


def case_assigned_gradient_keeps_its_graph():
    weight = torch.nn.Parameter(sample(3))
    (weight.grad,) = torch.autograd.grad((weight**3).sum(), weight, create_graph=True)
    (curvature,) = torch.autograd.grad(weight.grad.sum(), weight)
    in_graph = weight.grad.grad_fn is not None
    copied = copy.deepcopy(weight).detach()
    torch.optim.SGD([weight], lr=0.1).zero_grad()
    weight.sum().backward()
    return curvature, in_graph, copied, weight.grad, weight.grad.requires_grad


def case_second_derivative_of_a_float64_power():
    weight = sample(3).double().abs().requires_grad_()
    (slope,) = torch.autograd.grad((weight**4 + weight**-1.5).sum(), weight, create_graph=True)
    return slope, torch.autograd.grad(slope.sum(), weight)


def case_partial_pass_leaves_nothing_for_the_next():
    weight, x = sample(2, 2).requires_grad_(), sample(1, 2, seed=1).requires_grad_()
    slope = torch.autograd.grad((x @ weight @ weight.t()).sum(), x)
    (weight * weight).sum().backward()
    return slope, weight.grad, x.grad


def case_gradient_of_a_result_is_sent_on():
    x = leaf()
    hidden = x.exp()
    hidden.backward(torch.autograd.grad((hidden * hidden).sum(), hidden)[0])
    return x.grad


def case_meta_learning_steps():
    images, classes = sample(4, 1, 3, 3, seed=1), torch.tensor([0, 1, 1, 0])

    def loss(weight):
        features = F.relu(F.batch_norm(F.conv2d(images, weight), None, None, training=True))
        return F.cross_entropy(F.max_pool2d(features, 2).flatten(1), classes)

    fast = start = sample(2, 1, 2, 2).requires_grad_()
    for _ in range(3):
        fast = fast - 0.1 * torch.autograd.grad(loss(fast), fast, create_graph=True)[0]
    loss(fast).backward()
    return start.grad


def case_gradient_for_one_piece():
    x = leaf()
    for first, second in (x.exp().split(2), x.exp().chunk(2), x.view(2, 2).unbind(1)):
        slope = torch.autograd.grad((first * second * second).sum(), first, create_graph=True)[0]
        (slope * first).sum().backward()
    return x.grad


def case_retained_gradient_adds_up():
    hidden = leaf() * 2
    hidden.retain_grad()
    for _ in range(2):
        hidden.sin().sum().backward(retain_graph=True)
    return hidden.grad


def case_one_output_given_twice():
    x = leaf()
    loss = x.exp().sum()
    torch.autograd.backward([loss, loss])
    return x.grad


def case_pass_after_a_failed_one():
    x = leaf()
    hidden = x.exp()
    hidden.register_hook(lambda grad: 1 / 0)
    assert raises((hidden * x).sum().backward) != "nothing"
    x.grad = None
    (x * x).sum().backward()
    return x.grad, torch.is_grad_enabled()


class Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return (x * weight).sin()

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            slopes = torch.autograd.grad((x * weight).sin(), (x, weight), grad)
        return slopes[0], slopes[1] * 0.5


def case_grad_inside_backward_with_a_shared_weight():
    x, weight = leaf(), leaf(1)
    (Adjoint.apply(Adjoint.apply(x * 2, weight), weight) * weight).sum().backward()
    return x.grad, weight.grad


def case_grad_beside_a_function_that_it_does_not_need():
    x, other = leaf(), sample(4)
    beside = torch.autograd.grad(torch.cat([x * x, _Sum.apply(-leaf(1), -leaf(2))]).sum(), x)
    apart = _Sum.apply(-leaf(1), -leaf(2))
    return beside, torch.autograd.grad([x * 2, apart], x, [other, other])


class _Sum(torch.autograd.Function):
    jvp = torch.autograd.Function.jvp

    @staticmethod
    def forward(ctx, left, right):
        return left + right

    @staticmethod
    def backward(ctx, grad):
        return grad, grad


def case_grad_inside_grad():
    x, weight = leaf(), leaf(1)
    return torch.autograd.grad((Adjoint.apply(x * 2, weight) * weight).sum(), (x, weight))


def case_gradient_of_a_value_assigned_through_indices():
    found = []
    for dtype in (torch.float64, torch.float16):
        x, value = (sample(rows, 2, 2).to(dtype).requires_grad_() for rows in (3, 2))
        written = x.clone()
        written[torch.tensor([2, 0])] = value
        written[torch.tensor([True, False, False]), -1, :] *= -1
        written[1].t().mul_(value[0])
        found += torch.autograd.grad(written, (x, value), sample(3, 2, 2, seed=1).to(dtype))
    return found


def case_grad_of_outputs_that_are_inputs():
    x, apart, seeds = leaf(), leaf(1), [sample(4, seed=seed) for seed in range(4)]
    hidden = x.sin()
    alone = torch.autograd.grad(x, x, seeds[0])
    return alone, torch.autograd.grad([hidden * x, hidden, x, apart], [x, hidden, apart], seeds)


def case_grad_inside_grad_twice_over():
    x, weight = leaf(), leaf(1)
    hidden = Adjoint.apply(x.sin(), weight)
    return torch.autograd.grad((Adjoint.apply(hidden * x, weight) * hidden).sum(), (x, weight, hidden))


def case_grad_inside_grad_above_a_hook():
    x, weight = leaf(), leaf(1)
    hidden = x * 2
    hidden.register_hook(lambda grad: grad.clamp(-0.1, 0.1))
    return torch.autograd.grad((Adjoint.apply(hidden, weight) * hidden).sum(), x)


def case_grad_inside_a_hook_beside_a_shared_weight():
    weight = leaf()
    hidden = (leaf(1) * weight).tanh()
    start = hidden.detach().requires_grad_()
    step = (start * weight).tanh()
    hidden.register_hook(lambda grad: torch.autograd.grad(step, start, grad)[0] + grad)
    (hidden * weight).sum().backward()
    return weight.grad


class _Implicit(torch.autograd.Function):
    """Its `backward` differentiates a function that holds tensors of the outer graph."""

    @staticmethod
    def forward(ctx, function, x, *held):
        ctx.function = function
        ctx.save_for_backward(x, *held)
        return function(x)

    @staticmethod
    def backward(ctx, gradient):
        x, *held = ctx.saved_tensors
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            y = ctx.function(x)
        return None, *torch.autograd.grad(y, [x, *held], gradient, retain_graph=True)


def _chain_that_shares_a_result(x, weight):
    scale = (x * weight).tanh()
    for _ in range(3):
        x = _Implicit.apply(lambda value: (value * scale).sin(), x, scale) + scale
    return x


def case_grad_inside_backward_with_a_shared_result():
    x, weight = leaf(), leaf(1)
    _chain_that_shares_a_result(x, weight).sum().backward()
    return x.grad, weight.grad


def case_grad_inside_grad_with_a_shared_result():
    x, weight = leaf(), leaf(1)
    y = _chain_that_shares_a_result(x, weight)
    return [torch.autograd.grad(row.sum(), [x, weight], retain_graph=True) for row in y]


def case_gradient_for_one_input_of_a_function():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, left, right):
            ctx.save_for_backward(left, right)
            return left * right

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[1], grad * ctx.saved_tensors[0]

    left, right = leaf(), leaf(1)
    return [torch.autograd.grad(Product.apply(left * 2, right).sum(), one) for one in (left, right)]


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0]


def case_retained_graph_gives_the_same_gradient_again():
    def passes(function):
        x = (sample(3, 3).abs() + torch.eye(3)).requires_grad_()
        loss = (function(x) * 0.5).sum()
        asked = torch.autograd.grad(loss, x, retain_graph=True)
        for _ in range(3):
            loss.backward(retain_graph=True)
        loss.backward()
        return asked, x.grad

    def cross_entropy(x):
        return torch.nn.functional.cross_entropy(x, torch.tensor([2, 0, 1]))

    return [passes(function) for function in (Scaled.apply, torch.lgamma, torch.linalg.det, cross_entropy)]
