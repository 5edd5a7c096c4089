"""Threads and forked workers that share a file, a model or a setting."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from prelude import filled, sample
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn
from torch.utils.data import DataLoader


def in_threads(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


def numbered_file():
    save_file({str(i): torch.full((100, 100), float(i)) for i in range(100)}, "numbered.safetensors")
    return safe_open("numbered.safetensors", framework="pt")


def case_threads_read_one_file():
    with numbered_file() as file:
        tensors = in_threads(lambda i: file.get_tensor(str(i % 100)), range(600))
        kept = file.get_slice("7")
    return torch.stack(tensors)[:, -1, -1], kept[:2, :2]


def case_workers_read_one_file():
    with numbered_file() as file:

        def read(numbers):
            return torch.stack([file.get_tensor(str(i % 100))[-1, -1] for i in numbers])

        return list(DataLoader(range(400), 100, num_workers=2, collate_fn=read))


def case_grad_mode_belongs_to_its_thread():
    x, meeting = sample(2).requires_grad_(), threading.Barrier(2)

    def work(mode):
        with torch.set_grad_enabled(mode):
            meeting.wait()
            recorded = (x * 2).requires_grad
            meeting.wait()
        return recorded, torch.is_grad_enabled()

    with torch.no_grad():
        return in_threads(work, [True, False])


def case_default_dtype_holds_in_every_thread():
    torch.set_default_dtype(torch.float64)
    try:
        return in_threads(lambda _: (torch.ones(1), torch.tensor([0.1]), nn.Linear(1, 1).weight.dtype), [0])
    finally:
        torch.set_default_dtype(torch.float32)


def case_seed_holds_in_every_thread():
    torch.manual_seed(3)
    here = torch.rand(3)
    torch.manual_seed(3)
    return torch.equal(here, in_threads(torch.rand, [3])[0])


def case_threads_share_a_model():
    model = filled(
        nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.ReLU(True), nn.Linear(4, 2))
    ).eval()

    @torch.no_grad()
    def answer(seed):
        return F.softmax(model(sample(2, 2, 6, seed=seed)), -1)

    return in_threads(answer, range(40))


def case_threads_train_their_own_models():
    def train(seed):
        model = filled(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)))
        optimiser = torch.optim.Adam(model.parameters(), 0.01 * (seed + 1))
        for step in range(10):
            out = model(sample(5, 3, seed=step)) * 2
            out[0][1] = out[1, 0]
            optimiser.zero_grad()
            out.square().mean().backward()
            optimiser.step()
        return list(model.parameters())

    return in_threads(train, range(4))
