"""Batches, worker processes, and checkpoints that are written and read by the same program."""

import argparse
import collections
import io
import multiprocessing
import os
import pickle
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from prelude import filled, raises, sample
from torch import nn
from torch.utils import data
from torch.utils.data import DataLoader

Pair = collections.namedtuple("Pair", "image label")


class Records(data.Dataset):
    def __init__(self, read, count=7):
        self.read, self.count = read, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.read(index)


class Shards(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        return iter(range(9) if info is None else range(100 * info.id, 100 * info.id + 3 + 4 * info.id))


def record(index):
    return collections.OrderedDict(
        pair=Pair(sample(2, seed=index) * 2, np.int32(index)),
        rest=(
            np.full(2, index, np.uint8),
            index / 2,
            index > 2,
            f"r{index}",
            np.float32(index),
            np.array(1.5),
        ),
    )


def case_collation_with_and_without_workers():
    batches = [list(DataLoader(Records(record), 3, num_workers=workers)) for workers in (0, 2)]
    first = batches[1][0]
    return batches, [type(part).__name__ for part in (first, first["pair"], first["rest"], first["rest"][3])]


def case_what_cannot_be_collated():
    readers = (lambda i: None, lambda i: [0] * i, lambda i: torch.zeros(i), lambda i: np.array(["a"]))
    return [raises(lambda read=read: list(DataLoader(Records(read), 3))) for read in readers]


def case_batching_options():
    numbers = Records(lambda index: np.array(index))
    loaders = [
        DataLoader(numbers, 3, drop_last=True),
        DataLoader(numbers, None, sampler=[4, 1]),
        DataLoader(numbers, batch_sampler=[[0, 6], [2]], num_workers=1),
        DataLoader(numbers, 4, collate_fn=np.stack, num_workers=1, pin_memory=True),
        DataLoader([], 2, num_workers=1),
    ]
    return [(len(loader), loader.batch_size, list(loader)) for loader in loaders]


def case_options_that_exclude_each_other():
    options = [
        {"shuffle": True, "sampler": [0]},
        {"batch_size": 2, "batch_sampler": [[0]]},
        {"batch_size": None, "drop_last": True},
        {"batch_size": 0},
        {"persistent_workers": True},
        {"prefetch_factor": 2},
        {"num_workers": -1},
    ]
    refused = [raises(lambda given=given: DataLoader([1], **given)) for given in options]
    return (
        refused,
        raises(lambda: DataLoader(Shards(), shuffle=True)),
        raises(lambda: len(DataLoader(Shards()))),
    )


def case_streams():
    options = ({}, {"num_workers": 2}, {"num_workers": 2, "drop_last": True, "persistent_workers": True})
    loaders = [DataLoader(Shards(), 2, **given) for given in options]
    return [(list(loader), list(loader)) for loader in loaders], list(
        DataLoader(Shards(), None, num_workers=2)
    )


def case_tensor_data_set_by_any_index():
    rows = data.TensorDataset(sample(6, 2, 2), torch.arange(6), sample(6) > 0)
    plain = data.TensorDataset(*rows.tensors[:2])
    sets = [rows, plain, data.Subset(data.Subset(plain, [5, 3, 1, 0]), [3, 0, -2]), plain + plain]
    sets.append(data.Subset(plain, torch.tensor([4, 2])))
    return [list(DataLoader(each, 4)) for each in sets], raises(lambda: list(DataLoader(plain, sampler=[6])))


def case_shuffling_follows_the_seed():
    def epochs(seed, **options):
        torch.manual_seed(seed)
        loader = DataLoader(range(40), 40, shuffle=True, **options)
        return [next(iter(loader)).tolist() for _ in range(2)]

    first, own = epochs(1), [epochs(seed, generator=torch.Generator().manual_seed(5)) for seed in (1, 2)]
    return sorted(first[0]), first == epochs(1), first == epochs(2), first[0] == first[1], own[0] == own[1]


def case_workers_draw_their_own_numbers():
    def draws(index):
        matches = torch.initial_seed() == data.get_worker_info().seed
        return torch.rand(()).item(), np.random.rand(), random.random(), matches

    def epochs():
        torch.manual_seed(3)
        loader = DataLoader(Records(draws, 4), None, num_workers=2)
        return [*loader, *loader]

    first = epochs()
    return first == epochs(), [len(set(column)) for column in zip(*first)], first[0][3]


def case_workers_are_processes_that_stay_or_go():
    def remember(worker):
        data.get_worker_info().dataset.read = lambda index: (worker, os.getpid())

    before, results = len(multiprocessing.active_children()), []
    for persistent in (False, True):
        loader = DataLoader(
            Records(None), None, num_workers=2, worker_init_fn=remember, persistent_workers=persistent
        )
        next(iter(loader))
        seen = [*loader, *loader]
        results.append(([worker for worker, _ in seen], len({pid for _, pid in seen} - {os.getpid()})))
        results.append(len(multiprocessing.active_children()) - before)
    return results


def case_large_batches_of_each_dtype():
    def read(index):
        values = torch.full((100, 101), index)
        return values, values.bfloat16(), values.t() > 2, np.full((50, 50), index, np.int8).T, torch.zeros(0)

    return [[part[:, -1:] for part in batch] for batch in DataLoader(Records(read), 4, num_workers=2)]


def case_failures_in_workers():
    def failing(index):
        return {0: 0, 2: 2}[index]

    batches = iter(DataLoader(Records(failing, 3), num_workers=2))
    return (
        next(batches),
        raises(lambda: next(batches)),
        next(batches),
        raises(
            lambda: list(
                DataLoader(Records(lambda index: time.sleep(0.3), 1), None, num_workers=1, timeout=0.05)
            )
        ),
        raises(lambda: list(DataLoader(range(2), num_workers=1, worker_init_fn=lambda worker: 1 / 0))),
        raises(lambda: list(DataLoader(Records(os._exit, 2), sampler=[1], num_workers=1))),
    )


def case_workers_run_threaded_operators():
    def read(index):
        x = sample(8, 9, seed=index)
        return (
            x.argmax(1),
            x.topk(2).indices,
            x.argsort(),
            x @ x.t(),
            nn.functional.interpolate(x[None, None], 4),
        )

    return read(0), list(DataLoader(Records(read, 4), 2, num_workers=2, timeout=60))


def case_unordered_batches_are_complete():
    return sorted(DataLoader(range(9), None, num_workers=2, in_order=False, prefetch_factor=1))


def reloaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


def case_checkpoint_keeps_types():
    x = sample(2, 3)
    tensors = [
        x.t(),
        x[0, 0],
        x[:0],
        x.half(),
        x.bfloat16(),
        x.double(),
        x > 0,
        x.to(torch.int8),
        x[:1].expand(4, 3),
    ]
    loaded = reloaded(
        [tensors, {1: (None, b"\xff", "é")}, x.shape, x.dtype, x.device, x.clone().requires_grad_()]
    )
    return loaded[:4], isinstance(loaded[2], torch.Size), loaded[4].type, loaded[5].requires_grad


def case_tied_weights_stay_tied():
    layer = filled(nn.Linear(2, 2))
    state = reloaded(nn.Sequential(layer, layer).state_dict())
    twins = reloaded([torch.zeros(2), torch.zeros(2)])
    state["0.weight"].zero_()
    twins[0] += 1
    return state, twins, dict(state._metadata)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(3, 4, 1), nn.BatchNorm1d(4), nn.ReLU())
        self.rnn = nn.GRU(5, 2)
        self.scale = nn.Parameter(torch.ones(1), requires_grad=False)
        self.scale.note = "fixed"

    def forward(self, x):
        return self.rnn(self.body(x))[0] * self.scale


def case_whole_model_needs_trust():
    model = filled(Tagger()).eval()
    copy = reloaded(model, weights_only=False)
    state = copy.training, copy.scale.requires_grad, copy.scale.note
    try:
        reloaded(model)
    except pickle.UnpicklingError:
        return copy(sample(2, 3, 5)), state, reloaded(argparse.Namespace(a=1), pickle_module=pickle).a


def case_paths_files_and_locations():
    with tempfile.TemporaryDirectory() as folder:
        path, seen = Path(folder, "größe.pt"), []
        torch.save(sample(2), path)
        with open(path, "rb") as file:
            opened = torch.load(file, {"cuda:0": "cpu"})
        called = torch.load(str(path), lambda storage, where: seen.append(where))
        missing = (
            raises(lambda: torch.load(path.with_name("none"))),
            raises(lambda: torch.save(1, Path(folder, "a", "b"))),
        )
        return opened, called, seen, torch.load(path, torch.device("cpu"), mmap=True), missing


def case_sparse_tensors():
    return reloaded({"a": torch.sparse_coo_tensor([[0, 1, 0], [1, 0, 1]], sample(3), (2, 2))})["a"].to_dense()
