"""What deep and shallow copies, pickles and checkpoints keep besides the values."""

import copy
import io
import os
import pickle
from unittest import mock

import torch
from prelude import filled, raises, sample
from torch import nn


def reloaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


def with_views():
    flat = torch.arange(12.0)
    return {"tail": flat[7:], "column": flat.view(3, 4).t()[1], "flat": flat, "same": flat.detach()}


def case_copies_of_views_share_memory():
    results = []
    for make in (copy.deepcopy, reloaded):
        store = with_views()
        twin = make(store)
        twin["flat"] += 1
        twin["column"].mul_(2)
        results.append((twin, store))
    return results


def case_copies_of_any_dtype_and_layout():
    base = sample(3, 4)
    views = [base.t(), base[1], base[1, 2], base[:0], base[:1].expand(2, 4), base[::2, 1:]]
    kinds = [base > 0, base.long(), base.half(), base.double(), base.abs().byte(), torch.tensor(2)]
    values = [*views, *kinds, *(kind[1:, 1] for kind in kinds[:-1]), torch.from_numpy(base.numpy())[1:]]
    return copy.deepcopy(values), reloaded(values), [reloaded(view) for view in views]


def case_shallow_copy_shares_memory():
    x, leaf = sample(3), sample(3).requires_grad_()
    copy.copy(x).zero_()
    return x, copy.copy(leaf).requires_grad, type(copy.copy(nn.Parameter(x))) is nn.Parameter


def case_copies_keep_attributes():
    x = sample(2).requires_grad_()
    x.unit, x.tags = "metre", ["a"]
    x.register_hook(lambda gradient: gradient * 2)
    copies = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), reloaded(x), x.clone()]
    copies[1].sum().backward()
    facts = [(getattr(y, "unit", None), getattr(y, "tags", None) is x.tags, y.requires_grad) for y in copies]
    return facts, copies[1].grad


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(5, 4), nn.LSTM(4, 4)
        self.body = nn.Sequential(
            nn.Conv1d(3, 3, 1), nn.BatchNorm1d(3), nn.ReLU(), nn.MaxPool1d(1), nn.Dropout()
        )
        self.heads = nn.ModuleList([nn.LayerNorm(4), nn.Linear(4, 2)])

    def forward(self, tokens):
        return self.heads[1](self.heads[0](self.body(self.rnn(self.embedding(tokens))[0])))


def case_whole_model_under_safe_globals():
    model = filled(Tagger()).eval()
    with torch.serialization.safe_globals([Tagger]):
        too_few = raises(lambda: reloaded(model)) != "nothing"
    with torch.serialization.safe_globals(list({type(module) for module in model.modules()})):
        return too_few, reloaded(model)(torch.tensor([[0, 1, 4]]))


def case_environment_decides_what_is_trusted():
    model, outcomes = nn.Linear(1, 1), []
    for variable in ("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_WEIGHTS_ONLY_LOAD"):
        with mock.patch.dict(os.environ, {variable: "1"}):
            for options in ({}, {"weights_only": True}, {"weights_only": False}):
                outcomes.append(raises(lambda: reloaded(model, **options)) == "nothing")  # noqa: B023
    return outcomes


def case_version_and_named_results_in_a_checkpoint():
    x = sample(2, 3)
    saved = {"version": torch.__version__, "best": x.max(1), "top": x.topk(2), "range": x.aminmax()}
    loaded = reloaded(saved, weights_only=False)
    return loaded["version"] >= "2.9", loaded["best"].indices, loaded["top"].values, loaded["range"].max


def case_sparse_tensor_is_a_tensor():
    sparse = torch.eye(2).to_sparse()
    twins = [sparse, copy.deepcopy(sparse), pickle.loads(pickle.dumps(sparse)), reloaded(sparse)]
    return [(isinstance(twin, torch.Tensor), (twin @ torch.ones(2, 1)).sum()) for twin in twins]
