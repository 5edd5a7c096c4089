import copy
import pickle

import torch
from prelude import gradients, raises, sample
from torch import nn

KNOWN = {"case_indexing": {"paddle": "not available when sparse", "oneflow": "not available when sparse"}}


def with_duplicates(values=None):
    indices = torch.tensor([[2, 0, 2, 1], [1, 3, 1, 0]])
    return torch.sparse_coo_tensor(indices, sample(4) if values is None else values, (3, 4))


def case_coalescing():
    raw = with_duplicates()
    merged = raw.coalesce()
    facts = (
        raw.is_coalesced(),
        merged.is_coalesced(),
        raw._nnz(),
        raw.shape,
        raw.size(1),
        raw.dim(),
        raw.dtype,
    )
    return merged.indices(), merged.values(), raw._values(), facts, raises(raw.indices)


def case_products_with_gradients():
    products = (torch.sparse.mm, torch.mm, torch.spmm, torch.matmul, lambda a, b: a @ b)
    by_dense = [gradients(lambda b, f=f: f(with_duplicates(), b), sample(4, 2)) for f in products]
    by_values = gradients(lambda values: torch.sparse.mm(with_duplicates(values), sample(4, 2)), sample(4))
    matrix = with_duplicates()
    return (
        by_dense,
        by_values,
        torch.mv(matrix, sample(4)),
        sample(2, 3) @ matrix,
        torch.mm(sample(2, 3), matrix),
    )


def case_batched_product():
    return torch.bmm(sample(2, 3, 4).relu().to_sparse(), sample(2, 4, 5))


def case_arithmetic():
    a, b = with_duplicates(), sample(3, 4).relu().to_sparse()
    results = a + b, a - b, a * b, 2 * a, a / 4, -a, a.t(), a * sample(3, 4), a.pow(2), a.abs(), a.double()
    return [result.to_dense() for result in results], sample(3, 4) + a, a.sum(), a.sum(0).to_dense()


def case_memory_follows_the_non_zeros():
    size = 300_000  # dense, this matrix would take 360 GB
    rows = torch.arange(0, size, 1000)
    matrix = torch.sparse_coo_tensor(torch.stack([rows, rows.flip(0)]), sample(300), (size, size))
    features = torch.ones(size, 2, requires_grad=True)
    result = torch.sparse.mm((matrix + matrix.t()).coalesce(), features)
    result.sum().backward()
    return result[rows], features.grad[rows], torch.sparse.sum(matrix, 1).values()


def case_pickle_and_copy():
    matrix = with_duplicates()
    copies = pickle.loads(pickle.dumps(matrix)), copy.deepcopy(matrix), matrix.clone(), matrix.to("cpu")
    return [one.to_dense() for one in copies]


class Propagate(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("adjacency", with_duplicates())

    def forward(self, features):
        return torch.sparse.mm(self.adjacency, features)


def case_sparse_buffer():
    layer, twin = Propagate().double().to("cpu"), Propagate().double()
    twin.load_state_dict(layer.state_dict())
    return twin(sample(4, 2).double()), list(layer.state_dict())


def case_counts_as_a_tensor():
    matrix = with_duplicates()
    return torch.is_tensor(matrix), matrix.is_sparse


def case_indexing():
    return with_duplicates()[0].to_dense()
