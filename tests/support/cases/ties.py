"""Which of several equal elements an operator picks."""

import math

import numpy as np
import torch
from prelude import gradients, sample


def few_values(kinds, *shape):
    return torch.tensor(np.random.RandomState(kinds).randint(kinds, size=shape))


def case_topk_of_rows_of_any_length():
    return [
        few_values(kinds, 40, length).float().topk(count, largest=largest)
        for length in (1, 2, 3, 4, 7, 17, 31, 63, 64, 192, 200, 700)
        for count in sorted({1, min(3, length), length // 2, length})
        for kinds in (1, 3, length)
        for largest in (True, False)
    ]


def case_topk_where_partitions_are_lopsided():
    rows = [np.abs(np.arange(500) - middle) // 2 for middle in range(0, 500, 25)]
    scores = torch.tensor(np.array(rows))
    return [scores.topk(count, largest=largest) for count in (9, 250, 499) for largest in (True, False)]


def case_topk_along_any_axis():
    scores = few_values(2, 5, 6, 7)
    return [scores.topk(3, axis) for axis in range(3)], scores[1, 2].topk(4), scores.double().mT.topk(2)


def case_topk_of_masked_scores():
    mask = few_values(3, 6, 9) > 0
    picks = [sample(6, 9).masked_fill(mask, fill).topk(5).indices for fill in (-math.inf, -1e9, math.nan)]
    return picks, gradients(lambda scores: (scores - scores.detach() + mask).topk(4).values, sample(6, 9))
