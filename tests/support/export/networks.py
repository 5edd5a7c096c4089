"""PyTorch models that are migrated, and then run by the target's own tools."""

import math

import torch
import torch.nn.functional as F
from prelude import filled, sample
from torch import nn


class Centred(nn.Conv2d):
    def forward(self, x):
        return super().forward(x - x.mean())


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(Centred(2, 4, 3, 1, 1), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2))
        self.blocks = nn.ModuleList(
            [nn.utils.weight_norm(nn.Conv2d(4, 4, 3, padding="same")), nn.GroupNorm(2, 4)]
        )
        self.add_module("shortcut", None)
        self.heads = nn.ModuleDict({"main": nn.Sequential(nn.Dropout(0.0), nn.Linear(4, 3))})

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            out = block(x)
            out += x
            x = F.leaky_relu(out, 0.1)
        x = F.adaptive_avg_pool2d(x, 1)
        return self.heads["main"](x.view(x.size(0), -1))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(7, 4, padding_idx=0)
        self.project = nn.Linear(4, 12)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 8, 0.0, "gelu", batch_first=True)
        self.head = nn.Linear(4, 7, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("causal", torch.ones(5, 5, dtype=torch.bool).tril())

    def forward(self, tokens, keep):
        batch, steps = tokens.shape
        parts = self.project(self.embed(tokens)).split(4, dim=2)
        q, k, v = [part.view(batch, steps, 2, 2).transpose(1, 2) for part in parts]
        scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
        scores = scores.masked_fill(~(keep[:, None, None, :] & self.causal[:steps, :steps]), -1e9)
        mixed = scores.softmax(dim=-1) @ v + F.scaled_dot_product_attention(q, k, v, keep[:, None, None])
        mixed = mixed.transpose(1, 2).reshape(batch, steps, 4)
        return self.head(self.encoder(mixed, src_key_padding_mask=~keep) * keep.unsqueeze(-1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 3, 2, batch_first=True, bidirectional=True)
        self.norm = nn.LayerNorm(6)

    def forward(self, x):
        return self.norm(self.lstm(x)[0])


def convolutional(batch=2):
    return filled(Convolutional()), [sample(batch, 2, 6, 6)]


def attention(batch=2):
    tokens = torch.tensor([[1, 4, 2, 6, 3], [5, 2, 6, 0, 0], [3, 3, 0, 0, 0]][:batch])
    return filled(Attention()), [tokens, tokens != 0]


def recurrent(batch=2):
    return filled(Recurrent()), [sample(batch, 4, 2)]


def normalised(batch=2):
    """Running statistics that are far from those of a batch."""
    layers = [nn.ZeroPad2d(1), nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Dropout(), nn.Dropout2d()]
    model = filled(nn.Sequential(*layers, nn.Flatten(), nn.BatchNorm1d(48, affine=False), nn.ReLU6()))
    model[2].running_mean += 1
    return model, [sample(batch, 2, 4, 4) * 5]


def first(result):
    return result[0] if isinstance(result, tuple) else result


class Idioms(nn.Module):
    """The test fills both lists from idioms.txt."""

    def __init__(self):
        super().__init__()
        layers = []  # layers
        self.layers = nn.ModuleList(layers)

    def forward(self, image, seq, keep, tokens):
        return []  # results


class Picked(nn.Module):
    """Some results of a model. An export drops what only the others need."""

    def __init__(self, model, places):
        super().__init__()
        self.model, self.places = model, places

    def forward(self, image, seq, keep, tokens):
        results = self.model(image, seq, keep, tokens)
        return [results[place] for place in self.places]


def convertible_idioms(batch):
    model, inputs = idioms(batch)
    return Picked(model, []), inputs  # convertible


def idioms(batch):
    tokens = torch.tensor([[1, 4, 2, 1, 3], [4, 2, 3, 0, 0], [3, 3, 0, 0, 0]][:batch])
    return filled(Idioms()), [sample(batch, 4, 6, 6), sample(batch, 5, 8), tokens != 0, tokens]
