"""Data parallel training in two processes, each with one accelerator. Usage: two_devices.py BACKEND PORT"""

import ctypes
import os
import sys

import numpy as np
import torch
import torch.distributed as dist
from prelude import filled, sample
from torch import nn


def reductions():
    return ctypes.CDLL(os.environ["CUSTOM_DEVICE_ROOT"] + "/libhostdev.so").hostdev_reductions()


class Recomputed(torch.autograd.Function):
    """Runs a backward pass inside the backward pass, so a layer's gradient arrives twice."""

    @staticmethod
    def forward(ctx, x, layer):
        ctx.x, ctx.layer = x.detach(), layer
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        with torch.enable_grad():
            x = ctx.x.requires_grad_()
            ctx.layer(x).backward(grad)
        return x.grad, None


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 4), nn.Linear(4, 4)
        self.on_halfway = lambda grad: None

    def forward(self, x):
        hidden = self.first(x)
        hidden.register_hook(self.on_halfway)
        return Recomputed.apply(Recomputed.apply(hidden, self.last).tanh(), self.last).pow(2).sum()


def train(rank, backend, port):
    torch.cuda.set_device(rank)
    dist.init_process_group(backend, f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
    assert torch.zeros(1).device.type == "cpu"
    alone, net, halfway = filled(Net()), filled(Net()).cuda(), []
    for each in range(2):
        (alone(sample(3, 4, seed=each)) / 2).backward()
    model = nn.parallel.DistributedDataParallel(net, [rank], bucket_cap_mb=1e-5)
    net.on_halfway, before = lambda grad: halfway.append(reductions()), reductions()
    model(sample(3, 4, seed=rank)).backward()
    for found, wanted in zip(net.parameters(), alone.parameters()):
        assert found.grad.device == torch.device("cuda", rank)
        np.testing.assert_allclose(found.grad.cpu().numpy(), wanted.grad.numpy(), rtol=1e-4, atol=1e-6)
    total = torch.ones(1, device="cuda")
    dist.all_reduce(total)
    assert total.item() == 2 and total.is_cuda
    print(f"rank {rank} sent {halfway[0] - before} buckets before the first layer's gradient")
    dist.barrier()


if __name__ == "__main__":
    torch.multiprocessing.spawn(train, sys.argv[1:], nprocs=2)
