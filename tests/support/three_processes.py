"""Run every collective and wrapper in three spawned processes, and write what each saw as JSON.

This is PyTorch code. Usage: python three_processes.py FOLDER PORT
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.nn
import torch.multiprocessing as mp
from prelude import filled, sample
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

WORLD = 3


def reductions(rank):
    results = []
    for op in (dist.ReduceOp.SUM, dist.ReduceOp.PRODUCT, dist.ReduceOp.MIN, dist.ReduceOp.MAX):
        matrix = sample(2, 3, seed=rank)
        values = [matrix[1], torch.tensor(rank + 2), torch.full((2,), rank + 0.5).half(), torch.zeros(0)]
        for value in values:
            dist.all_reduce(value, op, async_op=True).wait()
        results += [matrix, *values]
    bits, total = torch.tensor([3 << rank]), sample(2, seed=rank).double()
    dist.all_reduce(bits, dist.ReduceOp.BXOR)
    dist.reduce(total, 1)
    return results, bits, total if rank == 1 else None


def movements(rank):
    own = sample(3, 2, seed=rank)
    parts, joined, flags = [torch.empty(3, 2) for _ in range(WORLD)], torch.empty(9, 2), own > 0
    first = parts[0]
    dist.all_gather(parts, own)
    dist.all_gather_into_tensor(joined, own)
    dist.broadcast(flags, 2)
    gathered, piece = [torch.empty(2) for _ in range(WORLD)] if rank == 1 else None, torch.empty(2)
    dist.gather(own[0], gathered, dst=1)
    dist.scatter(piece, [row.clone() for row in own] if rank == 2 else None, src=2)
    share, swapped = torch.empty(1, 2), torch.empty(WORLD * (rank + 1))
    dist.reduce_scatter_tensor(share, own)
    dist.all_to_all_single(swapped, own.flatten(), [rank + 1] * WORLD, [1, 2, 3])
    return parts, first, joined, flags, gathered, piece, share, swapped


def objects(rank):
    everyone, shared, own = [None] * WORLD, [f"from {rank}", rank], [None]
    dist.all_gather_object(everyone, {"name": "x" * 50 * rank, "tensor": sample(2, seed=rank)})
    dist.broadcast_object_list(shared, src=1)
    dist.scatter_object_list(own, ["a", "b", "c"] if rank == 0 else None)
    return everyone, shared, own


def messages(rank):
    from_left, direct = torch.empty(2), torch.zeros(2, dtype=torch.long)
    sending = dist.isend(sample(2, seed=rank), (rank + 1) % WORLD)
    dist.irecv(from_left, (rank - 1) % WORLD).wait()
    sending.wait()
    if rank == 2:
        dist.send(torch.tensor([4, 5]), 0)
    return from_left, dist.recv(direct, 2) if rank == 0 else None, direct


def subgroups(rank):
    group, value, copied = dist.new_group([0, 2]), torch.tensor([rank + 1.0]), torch.tensor([rank])
    dist.all_reduce(value, group=group)
    if rank != 1:
        dist.broadcast(copied, 2, group)
        dist.barrier(group)
    return value, copied, dist.get_rank(group), dist.get_world_size(group)


def gradients_through_collectives(rank):
    x = sample(2, seed=rank).requires_grad_()
    gathered = torch.distributed.nn.all_gather(x * x)
    (gathered[0] * (rank + 1) + gathered[2] + torch.distributed.nn.all_reduce(x) * x).sum().backward()
    return x.grad


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.BatchNorm1d(3))
        self.heads = nn.ModuleList(nn.Linear(3, 1) for _ in range(3))

    def forward(self, x, head):
        return self.heads[head](self.trunk(x)).pow(2).mean()


def data_parallel(rank):
    net = filled(Branches())
    net.heads[0].bias.data += rank  # the first process's value must win
    model = DistributedDataParallel(net, find_unused_parameters=True)
    optimiser = torch.optim.SGD(model.parameters(), 0.02, momentum=0.5)
    for step in range(3):
        optimiser.zero_grad()
        with model.no_sync():
            model(sample(5, 4, seed=rank + step), 0).backward()
        local = net.heads[0].bias.grad.clone()
        model(sample(5, 4, seed=rank + 10), rank % 2).backward()
        optimiser.step()
    return model.state_dict(), local, net.heads[2].bias.grad


def synchronised_statistics(rank):
    """PyTorch shares statistics only on GPUs, so its side normalises the joined batch."""
    batches = [sample(2 + each, 3, 2, seed=each).requires_grad_() for each in range(WORLD)]
    layer = filled(nn.BatchNorm1d(3))
    if "--joined-batch" in sys.argv:
        outputs = layer(torch.cat(batches)).split([2, 3, 4])
        torch.cat(outputs).pow(3).sum().backward()
        output = outputs[rank]
    else:
        layer = nn.SyncBatchNorm.convert_sync_batchnorm(layer)
        output = layer(batches[rank])
        output.pow(3).sum().backward()
        dist.all_reduce(layer.weight.grad)
    return output, batches[rank].grad, layer.weight.grad, layer.state_dict()


def sampled(rank):
    everyone, sampler = [None] * WORLD, DistributedSampler(range(9))
    dist.all_gather_object(everyone, torch.cat(list(DataLoader(range(9), 2, sampler=sampler, num_workers=1))))
    return sorted(torch.cat(everyone).tolist())


def environment(rank):
    return [os.environ.get(name) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")]


def work(rank, folder, port, ballast):
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    dist.init_process_group("gloo", rank=rank, world_size=WORLD)
    checks = (environment, reductions, movements, objects, messages, subgroups, gradients_through_collectives)
    seen = {
        check.__name__: check(rank) for check in (*checks, data_parallel, synchronised_statistics, sampled)
    }
    Path(folder, f"{rank}.json").write_text(json.dumps(seen, default=lambda tensor: tensor.tolist()))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    # The last argument is too large for a pipe's buffer.
    mp.spawn(work, args=(*sys.argv[1:3], np.zeros(100_000)), nprocs=WORLD)
