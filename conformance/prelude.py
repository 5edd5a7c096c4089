"""The names that rule examples and cases may use. This is PyTorch code: it is migrated along with them."""

import contextlib
import tempfile

import numpy as np
import torch


def sample(*shape, seed=0):
    return torch.tensor(np.asarray(np.random.RandomState(seed).randn(*shape), dtype="float32"))


def filled(module):
    """Give every parameter fixed values, in order of name."""
    named = dict(module.named_parameters())
    with torch.no_grad():
        for seed, name in enumerate(sorted(named), start=100):
            named[name].copy_(sample(*named[name].shape, seed=seed) * 0.5)
    return module


def gradients(function, *tensors):
    """The result, and the gradient of a weighted sum of it for each input."""
    leaves = [tensor.detach().clone().requires_grad_() for tensor in tensors]
    result = function(*leaves)
    parts = result if isinstance(result, tuple | list) else [result]
    terms = [(part * sample(*part.shape, seed=7)).sum() for part in parts if part.requires_grad]
    sum(terms[1:], terms[0]).backward()
    return result, [leaf.grad for leaf in leaves]


def raises(function):
    """The name of the built-in class of the exception that a call raises."""
    try:
        function()
    except Exception as error:
        if isinstance(error, RuntimeError) and not isinstance(error, NotImplementedError):
            return "RuntimeError"
        return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return "nothing"


@contextlib.contextmanager
def one_process():
    """A process group of which this process is the only member."""
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", world_size=1, rank=0)
        try:
            yield
        finally:
            torch.distributed.destroy_process_group()
