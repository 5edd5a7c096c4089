"""An explicit CPU generator gives PyTorch's own draws, and stands where PyTorch's does afterwards."""

import copy
import random

import numpy as np
import torch
from torch.utils import data


def seeded(seed=42):
    return torch.Generator().manual_seed(seed)


def case_permutations():
    shared = seeded()
    orders = [torch.randperm(count, generator=shared) for count in (0, 1, 2, 7, 5000, 3)]
    return orders, [torch.randperm(9, generator=seeded(seed)) for seed in (0, -1, 2**40 + 3)]


def case_unseeded_generator():
    return torch.randperm(9, generator=torch.Generator())


def case_splits():
    shared = seeded()
    return [
        [list(part.indices) for part in data.random_split(range(50), lengths, generator=shared)]
        for lengths in ([40, 10], [0.7, 0.2, 0.1])
    ]


def case_samplers_over_epochs():
    shared, weights = seeded(), [1.0, 5.0, 0.5, 2.0, 3.0, 0.1]
    samplers = [
        data.RandomSampler(range(9), generator=shared),
        data.RandomSampler(range(9), num_samples=22, generator=shared),
        data.RandomSampler(range(9), True, 70, shared),
        data.SubsetRandomSampler([4, 8, 15, 16, 23], shared),
        data.WeightedRandomSampler(weights, 30, generator=shared),
        data.WeightedRandomSampler(weights, 4, False, shared),
    ]
    return [(list(sampler), next(iter(sampler)), list(sampler)) for sampler in samplers]


def case_distributed_sampler():
    sampler = data.DistributedSampler(range(23), 3, 1, seed=7)
    first = list(sampler)
    sampler.set_epoch(4)
    return first, list(sampler)


class Augmented(data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return index, random.random(), np.random.rand()


def case_shuffling_loader_over_epochs():
    loaders = [
        data.DataLoader(range(10), 4, shuffle=True, drop_last=drop_last, generator=seeded())
        for drop_last in (False, True)
    ]
    return [(list(loader), next(iter(loader)), list(loader)) for loader in loaders]


def case_workers_get_the_same_seeds():
    loaders = [
        data.DataLoader(Augmented(), 2, True, num_workers=2, persistent_workers=stay, generator=seeded())
        for stay in (False, True)
    ]
    return [(list(loader), list(loader)) for loader in loaders]


def case_draws_share_one_stream():
    g = seeded()
    return [
        torch.rand(2, 3, generator=g),
        torch.rand(3, generator=g, dtype=torch.float64),
        [torch.randn(count, generator=g) for count in (3, 2, 16, 37, 1)],
        torch.randn(2, 9, generator=g, dtype=torch.float64),
        [torch.randint(-3, high, (3,), generator=g) for high in (10, 2**28, 2**62)],
        torch.empty(4).uniform_(2, 3, generator=g),
        torch.empty(20).normal_(1, 2, generator=g),
        torch.normal(torch.ones(3), 0.5, generator=g),
        torch.empty(4).exponential_(generator=g),
        torch.empty(4).cauchy_(generator=g),
        torch.empty(2, dtype=torch.long).random_(generator=g),
        torch.bernoulli(torch.full((9,), 0.4), generator=g),
        torch.multinomial(torch.arange(12.0).view(2, 6), 1, generator=g),
        torch.multinomial(torch.arange(12.0).view(2, 6), 5, True, generator=g),
        torch.randperm(6, generator=g),
    ]


def case_state_has_the_same_bytes():
    g, other = seeded(), torch.Generator()
    torch.randn(3, generator=g)
    other.set_state(g.get_state())
    twin = copy.deepcopy(g)
    draws = [torch.randn(3, generator=each) for each in (other, twin)]
    return g.get_state()[:5016], other.initial_seed(), draws


def case_reading_the_global_state_draws_nothing():
    same = []
    for before in (0, 2, 623, 624, 625, 1500):
        torch.manual_seed(8)
        plain = torch.rand(before + 700)[before:]
        torch.manual_seed(8)
        torch.rand(before)
        with torch.random.fork_rng(devices=[]):
            inside = torch.rand(700)
        same += [torch.equal(plain, inside), torch.equal(plain, torch.rand(700))]
    return same
