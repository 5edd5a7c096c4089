"""Draws repeat under a seed, and have the right moments."""

import numpy as np
import torch

COUNT = 20000


def samplers(generator):
    """Each sampler's draws, with the mean and the variance that they should have."""
    options = {"generator": generator}
    blank = torch.zeros(COUNT)
    weights = torch.tensor([1.0, 0.0, 3.0])
    return [
        (torch.rand(COUNT, **options), 0.5, 1 / 12),
        (torch.randn(COUNT, **options), 0, 1),
        (torch.randint(2, 6, (COUNT,), **options), 3.5, 1.25),
        (torch.randperm(COUNT, **options)[: COUNT // 2] / COUNT, 0.5, 1 / 12),
        (torch.normal(blank + 2, 3.0, **options), 2, 9),
        (torch.bernoulli(blank + 0.2, **options), 0.2, 0.16),
        (torch.poisson(blank + 4, **options), 4, 4),
        (torch.multinomial(weights, COUNT, True, **options), 1.5, 0.75),
        (torch.multinomial(weights.repeat(COUNT, 1), 2, **options)[:, 0], 1.5, 0.75),
        (blank.clone().uniform_(-1, 3, **options), 1, 4 / 3),
        (blank.clone().normal_(1, 2, **options), 1, 4),
        (blank.clone().exponential_(2, **options), 0.5, 0.25),
        (blank.clone().geometric_(0.25, **options), 4, 12),
        (blank.clone().log_normal_(0, 0.25, **options), 1.0317, 0.0687),
        (blank.clone().cauchy_(1, 2, **options) > 3, 0.25, 0.1875),
        (blank.clone().random_(4, **options), 1.5, 1.25),
    ]


def fits(draws, mean, variance):
    values = np.array(draws.tolist(), dtype="float64")
    return abs(values.mean() - mean) < 5 * (variance / len(values)) ** 0.5, abs(
        values.var() / variance - 1
    ) < 0.1


def case_moments():
    torch.manual_seed(0)
    return [[fits(*row) for row in samplers(source)] for source in (None, torch.Generator().manual_seed(0))]


def case_seeds_repeat():
    def draws(seed):
        torch.manual_seed(seed)
        return [row[0][:40].tolist() for row in samplers(None)]

    return draws(1) == draws(1), [a == b for a, b in zip(draws(1), draws(2))]


def case_generators_leave_the_global_stream_alone():
    def draws(seed):
        torch.manual_seed(seed)
        own = [row[0][:40].tolist() for row in samplers(torch.Generator().manual_seed(7))]
        return own, torch.rand(3).tolist()

    torch.manual_seed(1)
    untouched = torch.rand(3).tolist()
    return draws(1)[0] == draws(2)[0], draws(1)[1] == untouched


def case_state_taken_in_the_middle_of_a_stream():
    torch.rand(5)
    state = torch.get_rng_state()
    first = torch.randn(700).tolist()
    torch.set_rng_state(state)
    return first == torch.randn(700).tolist()
