"""A dozen ordinary loops. Each function sets one up, and returns its step."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


def _training(model, loss, optimiser=torch.optim.Adam):
    optimiser = optimiser(model.parameters(), lr=1e-4)

    def step():
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    return step


def _mlp(outputs=10):
    return nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Linear(64, outputs))


class _Round(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.round()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * (ctx.saved_tensors[0].abs() < 1)


def classifier():
    model, labels = _mlp(), torch.randint(10, (64,))
    return _training(model, lambda: F.cross_entropy(model(torch.randn(64, 64)), labels))


def convolution():
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2))
    return _training(model, lambda: model(torch.randn(4, 3, 16, 16)).mean(), torch.optim.SGD)


def transformer():
    model = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
    return _training(model, lambda: model(torch.randn(4, 16, 32)).square().mean(), torch.optim.AdamW)


def language_model():
    model = nn.ModuleList([nn.Embedding(50, 32), nn.LSTM(32, 32), nn.Linear(32, 50)])
    state = [None]

    def loss():
        tokens = torch.randint(50, (5, 8))
        outputs, hidden = model[1](model[0](tokens[:-1]), state[0])
        state[0] = tuple(part.detach() for part in hidden)
        return F.cross_entropy(model[2](outputs).flatten(0, 1), tokens[1:].flatten())

    return _training(model, loss)


def adversarial():
    generator, critic = _mlp(64), _mlp(1)
    train_critic = _training(critic, lambda: critic(generator(torch.randn(32, 64)).detach()).mean())
    train_generator = _training(generator, lambda: -critic(generator(torch.randn(32, 64))).mean())

    def step():
        critic.requires_grad_(True)
        train_critic()
        critic.requires_grad_(False)
        train_generator()

    return step


def rollout():
    policy, observations = _mlp(), np.zeros((64, 64), "float32")

    def step():
        observations[:] = np.random.rand(64)
        shared = torch.from_numpy(observations.copy())
        return policy(shared[:32]).argmax(1).numpy()

    return step


def function_forward_only():
    model = _mlp(256)
    return lambda: _Round.apply(model(torch.randn(64, 64))).sum().data.item()


def function_with_retained_graph():
    model = _mlp(256)

    def loss():
        output = _Round.apply(model(torch.randn(64, 64)))
        output.mean().backward(retain_graph=True)
        return output.square().mean()

    return _training(model, loss)


def states_written_in_place():
    model = nn.Linear(64, 64)

    def loss():
        states, kept = torch.zeros(4, 32, 64), []
        for at in range(3):
            states[at + 1] = torch.tanh(model(states[at].clone()))
            kept.append(states[at + 1])
        return torch.stack(kept).mean()

    return _training(model, loss)


def saliency():
    model = _mlp()

    def step():
        x = torch.randn(64 * 64).view(64, 64).requires_grad_()
        hidden = model[0](x)
        hidden.retain_grad()
        hidden.register_hook(lambda gradient: gradient.clamp(min=0))
        score = model[2](hidden).sum()
        return score.grad_fn is None or torch.autograd.grad(score, x)

    return step


def binary_weights_and_an_average():
    model = _mlp()
    average = copy.deepcopy(model)

    def loss():
        real = model[0].weight.data
        model[0].weight.data = real.sign()
        result = model(torch.randn(64, 64)).square().mean()
        model[0].weight.data = real
        for old, new in zip(average.parameters(), model.parameters()):
            old.data = 0.9 * old.data + 0.1 * new.data
        return result

    return _training(model, loss, torch.optim.SGD)


def recomputed_activations():
    model = _mlp()
    options = {"use_reentrant": False, "preserve_rng_state": False}
    return _training(model, lambda: checkpoint(model, torch.randn(64, 64), **options).mean())
