"""python optimiser_steps.py MODULE RESULTS: step each optimiser of a module, and write how far it moved.

This is PyTorch code. It is migrated, and runs on both sides.
"""

import importlib
import inspect
import json
import sys
import traceback

import numpy as np
import torch

STEPS = 12
SHAPES = ((4, 3), (5,), (2, 2, 2, 2))
VARIED = {"weight_decay": 0.1, "momentum": 0.5, "amsgrad": True, "amsbound": True, "centered": True}


def movement(kind, options, dtype):
    random = np.random.RandomState(0)
    starts, goals = (
        [random.randn(*shape).astype("float32").astype(dtype) for shape in SHAPES] for _ in range(2)
    )
    weights = [torch.nn.Parameter(torch.tensor(start)) for start in starts]
    accepted = inspect.signature(kind).parameters
    optimiser = kind(torch.optim.SGD(weights, lr=0.01) if "optimizer" in accepted else weights, **options)

    def closure():
        # The Hessian is diagonal, so its estimates from random signs do not depend on the draws.
        loss = sum(((weight - torch.tensor(goal)) ** 4).mean() for weight, goal in zip(weights, goals))
        slopes = torch.autograd.grad(loss, weights, create_graph="hessian_power" in accepted)
        for weight, slope in zip(weights, slopes):
            weight.grad = slope
        return loss

    for _ in range(STEPS):
        optimiser.step(closure)
    if hasattr(optimiser, "swap_swa_sgd"):
        optimiser.swap_swa_sgd()
    return np.concatenate(
        [(w.detach().numpy() - start).ravel() for w, start in zip(weights, starts)]
    ).tolist()


def main(module, path):
    results = {}
    for name, kind in vars(importlib.import_module(module)).items():
        if isinstance(kind, type) and issubclass(kind, torch.optim.Optimizer) and name != "Optimizer":
            accepted = inspect.signature(kind).parameters
            needed = {"lr": 0.01, "swa_start": 2, "swa_freq": 2}
            plain = {key: value for key, value in needed.items() if key in accepted}
            varied = {key: value for key, value in VARIED.items() if key in accepted}
            try:
                results[f"{module}:{name}"] = [
                    movement(kind, plain, dtype) + movement(kind, plain | varied, dtype)
                    for dtype in ("float32", "float64")
                ]
            except Exception:
                results[f"{module}:{name}"] = traceback.format_exc()
    with open(path, "w") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
