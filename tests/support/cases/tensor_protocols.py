"""Tensors with Python's own syntax, with NumPy, and as objects."""

import copy
import operator
import pickle

import numpy as np
import torch
from prelude import gradients, raises, sample


def case_augmented_assignments_keep_object_and_dtype():
    def update(a):
        a += 3
        a *= torch.tensor([2, 3], dtype=torch.int32)
        a -= 1
        a //= -2
        a %= 7
        a **= 2
        a |= 8
        a &= 13
        a ^= 1
        a <<= 2
        a >>= 1

    counts, values = torch.tensor([4, -9]), sample(2)
    update(counts)
    alias = values
    values += sample(2).double()
    values /= counts
    return counts, alias


def case_augmented_assignments_that_cannot_be_in_place():
    return raises(lambda: operator.iadd(torch.arange(3), 0.5)), raises(
        lambda: operator.iadd(sample(3), sample(2, 3))
    )


def case_numpy_operands():
    x = sample(3)
    array = np.arange(3.0)
    return (
        x + array,
        x * np.int64(2),
        np.float32(2) * x,
        np.float64(0) < x,
        x / np.bool_(True),
        torch.arange(3) * np.float64(0.5),
    )


def case_numpy_functions_on_tensors():
    x = sample(3)
    return np.exp(x), np.asarray(x), np.array([x[0], x[1]]), np.asarray(x, dtype="float64"), np.stack([x, x])


def case_array_plus_tensor_in_place():
    total = np.zeros(3)
    total += sample(3).numpy()
    return total


def case_other_operands():
    x = sample(2)
    return x == None, x != None, x == "a", [1] * torch.tensor(2), raises(lambda: x + "a"), sum([x, x])  # noqa: E711


def case_numbers():
    one, whole = torch.tensor([[2.5]]), torch.tensor([2])
    return (
        float(one),
        int(one),
        bool(one),
        "abc"[whole],
        list(range(whole)),
        "%.1f" % one,  # noqa: UP031
        f"{one[0, 0]:5.2f}",
    )


def case_not_numbers():
    return (
        raises(lambda: bool(sample(2))),
        raises(lambda: range(torch.tensor(1.0))),
        raises(lambda: len(torch.tensor(1))),
    )


def case_container():
    n = torch.arange(6).reshape(3, 2)
    first, *_ = n
    return len(n), list(n), first, 5 in n, 9 in n, list(reversed(n)), list(n[:0]), {n: 1}[n]


def case_text():
    tensors = [
        torch.tensor([1, -20]),
        torch.tensor(2.5),
        torch.tensor([1.0, 20.0]),
        torch.tensor([1e-6, 1.0]),
        torch.tensor([float("nan"), 0.5]),
        torch.tensor([True, False]),
        torch.tensor([1.5], requires_grad=True),
        torch.tensor([3], dtype=torch.int32),
        torch.zeros(0, 2),
        sample(2, 3).double(),
        sample(2, 2, 2),
        torch.arange(2000),
    ]
    return [str(tensor) for tensor in tensors], repr(tensors[:2]), f"{tensors[0]} {tensors[1]}"


def case_custom_attributes():
    tensors = [sample(1) for _ in range(30)]
    for number, tensor in enumerate(tensors):
        tensor.tag = number
        sample(1).tag = -1
    del tensors[0].tag
    return [getattr(tensor, "tag", None) for tensor in tensors], hasattr(sample(1), "tag")


def case_copies():
    leaf = sample(2, 3).requires_grad_()
    leaf.sum().backward()
    originals = [leaf, sample(2, 3).t(), torch.tensor(True), torch.arange(0), leaf.shape, leaf.dtype]
    pickled, copied = pickle.loads(pickle.dumps(originals)), copy.deepcopy(originals)
    copied[1][0] = 9
    return pickled, copied, originals, pickled[0].requires_grad, copied[0].requires_grad, copied[0].grad


def case_unpickled_dtype():
    dtype = pickle.loads(pickle.dumps(torch.float64))
    return (
        torch.rand(1, dtype=dtype).floor(),
        sample(2).to(dtype),
        torch.tensor([1], dtype=copy.deepcopy(torch.bool)),
    )


def case_arrays_share_memory():
    array = np.zeros((2, 3), dtype="float32")
    tensor, turned = torch.from_numpy(array), torch.as_tensor(array.T)
    array[0, 0] = 1
    tensor[1] += 2
    turned[2].fill_(3)
    own = torch.zeros(2)
    own.numpy()[0] = 5
    return array.tolist(), tensor, turned, own, torch.tensor(array).zero_(), array


def case_reused_buffer():
    buffer = np.zeros((1, 2), dtype="float32")
    kept = torch.from_numpy(buffer)
    seen = []
    for step in range(20):
        buffer[:] = step
        seen += [kept * 2, torch.from_numpy(buffer).t().clone(), kept.double(), kept[[0]]]
    return seen


def case_indices_out_of_range():
    x = sample(2, 3)
    keys = [
        torch.tensor([2]),
        (0, [-4]),
        ([0, 1], [0, 3]),
        torch.tensor([True]),
        (0, 0, 0),
        ([0, 1], [0, 1, 2]),
    ]
    return [(raises(lambda key=key: x[key]), raises(lambda key=key: x.__setitem__(key, 0))) for key in keys]


def case_byte_masks():
    x, mask = sample(4), torch.tensor([1, 0, 1, 0], dtype=torch.uint8)
    picked = x[mask]
    x[mask] = picked * 2
    return picked, x


def case_mask_assignment_of_a_number_with_a_gradient():
    def edit(a, b):
        z = a.clone()
        z[z > 0] = b
        return z

    return gradients(edit, sample(2, 3), sample())


def case_seven_axes():
    x = sample(2, 1, 2, 1, 2, 1, 2)
    x += 1
    return x.clone(), x[..., [0]], x.zero_()


def case_subclass():
    class Tagged(torch.Tensor):
        pass

    return issubclass(Tagged, torch.Tensor), isinstance(sample(1), Tagged)
