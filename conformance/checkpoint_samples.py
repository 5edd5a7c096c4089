"""Checkpoints in each format that the reader knows, for tests and for fuzzing."""

import collections
import io
import pickle
import struct
import tarfile

import numpy as np
import safetensors.torch
import torch


def training_state():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    optimiser = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 3)).pow(3).sum().backward()
    optimiser.step()
    base = torch.arange(24.0).view(4, 6)
    views = [
        base[1:, ::2],
        base.t(),
        base[2, 3],
        base[:1].expand(3, 6),
        base[:0],
        torch.nn.Parameter(base[1]),
    ]
    kinds = (torch.float16, torch.bfloat16, torch.float64, torch.int32, torch.int8, torch.uint8, torch.bool)
    return {
        "model": model.state_dict(),
        "optimizer": optimiser.state_dict(),
        "views": views,
        "dtypes": tuple(base[0].to(kind) for kind in kinds),
        "notes": {"épocas": 3, "best": np.float64(0.5), "milestones": collections.Counter([2]), 1: None},
    }


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def tar_checkpoint():
    """PyTorch no longer writes this format, but still reads it."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return "2" if value is Ellipsis else None

    def dumps(*values):
        return b"".join(pickle.dumps(value, 2) for value in values)

    structure, file = io.BytesIO(), io.BytesIO()
    Pickler(structure, 2).dump(collections.OrderedDict(weight=...))
    members = {
        "pickle": structure.getvalue(),
        "tensors": dumps(1, (2, 1, None)) + struct.pack("<ii5q", 2, 0, 2, 2, 1, 2, 1),
        "storages": dumps(1, (1, "cpu", torch.FloatStorage)) + struct.pack("<q6f", 6, *range(6)) + dumps([]),
    }
    with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def whole_model():
    torch.manual_seed(0)
    layers = torch.nn.Conv1d(2, 2, 1), torch.nn.BatchNorm1d(2), torch.nn.ReLU(), torch.nn.Linear(3, 2)
    return torch.nn.Sequential(*layers).eval()


def sample_files():
    state = training_state()
    return {
        "zip.pt": saved(state),
        "protocol5.pt": saved(state, pickle_protocol=5),
        "stream.pt": saved(state, _use_new_zipfile_serialization=False),
        "tar.pth": tar_checkpoint(),
        "model.safetensors": safetensors.torch.save(dict(state["model"]), {"format": "pt"}),
        "whole.pt": saved(whole_model()),
        "whole_stream.pt": saved(whole_model(), _use_new_zipfile_serialization=False),
    }
