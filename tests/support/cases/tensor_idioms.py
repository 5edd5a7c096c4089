"""Idioms of real models that lean on aliasing, subscripts and tensor attributes."""

import copy
import math

import numpy as np
import torch
import torch.nn.functional as F
from prelude import filled, gradients, sample
from torch import nn


def case_positional_encoding():
    table = torch.zeros(5, 6)
    angle = torch.arange(5).unsqueeze(1) * torch.exp(torch.arange(0, 6, 2) * -(math.log(100.0) / 6))
    table[:, 0::2], table[:, 1::2] = angle.sin(), angle.cos()
    return table


def case_box_decoding_in_place():
    def decode(raw, anchors):
        boxes = raw.view(2, 4, 3).permute(0, 2, 1).contiguous()
        boxes[..., :2] = torch.sigmoid(boxes[..., :2]) + anchors[:, :2]
        boxes[..., 2:] = torch.exp(boxes[..., 2:]) * anchors[:, 2:]
        boxes[:, :, :2] -= boxes[:, :, 2:] / 2
        boxes[..., [0, 2]] *= 3
        return boxes

    return gradients(decode, sample(2, 12), sample(3, 4, seed=1))


def case_recurrence_into_a_buffer():
    def scan(x, w):
        out, state = x.new_zeros(2, 3, 4), x.new_zeros(2, 4)
        for step in range(3):
            state = torch.tanh(x[:, step] + state @ w)
            out[:, step] = state
        return out

    return gradients(scan, sample(2, 3, 4), sample(4, 4, seed=1))


def case_table_that_reads_itself():
    def fill(cost):
        table = torch.zeros(3, 3)
        for i in range(1, 3):
            for j in range(1, 3):
                table[i][j] = cost[i][j] + table[i - 1][j] + 2 * table[i][j - 1]
        return table

    return gradients(fill, sample(3, 3))


def case_attention_scores_edited_in_place():
    def attend(q, bias):
        scores = (q @ q.transpose(1, 2)).view(1, 2, 3, 3)
        scores /= 2
        scores += bias
        scores.masked_fill_(torch.eye(3, dtype=torch.bool), -math.inf)
        scores[..., 0, 1] = -1e9
        return scores.softmax(-1)

    return gradients(attend, sample(2, 3, 4), sample(3, 3, seed=1))


def case_residual_block_with_in_place_activations():
    conv, norm, relu = filled(nn.Conv2d(2, 2, 1)), filled(nn.BatchNorm2d(2)), nn.ReLU(inplace=True)

    def block(x):
        out = norm(conv(relu(norm(conv(x)))))
        out += x
        F.leaky_relu(out[:, :1], 0.1, inplace=True)
        return out

    return gradients(block, sample(2, 2, 3, 3)), conv.weight.grad


def case_mixture_of_experts():
    def route(x, gate):
        out = torch.zeros_like(x)
        for expert in range(2):
            chosen = (gate > 0) == bool(expert)
            out[chosen] += x[chosen] * gate[chosen, None] * (expert + 1)
        out[gate > 99] = x[gate > 99]
        return out

    return gradients(route, sample(5, 3), sample(5, seed=1))


def case_moving_average_of_a_model():
    model = filled(nn.Linear(2, 2))
    average = copy.deepcopy(model)
    model(sample(1, 2)).sum().backward()
    for parameter, mean in zip(model.parameters(), average.parameters()):
        parameter.data -= 0.1 * parameter.grad.data
        parameter.grad.data.zero_()
        mean.data = mean.data * 0.9 + parameter.data * 0.1
        parameter.org = parameter.data.clone()
    for value in average.state_dict().values():
        value *= 2
    return dict(average.state_dict()), model.weight.org, model.weight.grad, model.weight.requires_grad


def case_masked_weights_used_twice():
    layer = filled(nn.Linear(2, 2))
    x = sample(1, 2)
    for _ in range(2):
        layer.weight.data *= torch.eye(2)
        x = layer(x)
    x.sum().backward()
    return layer.weight.grad


def case_weights_replaced_between_uses():
    layer = filled(nn.Linear(2, 2))
    x = sample(1, 2)
    for _ in range(2):
        layer.bias.data = layer.bias.data * 2
        x = layer(x)
    x.sum().backward()
    kept = layer.bias.data
    layer.bias.data = torch.zeros(2)
    swapped = layer(x)
    layer.bias.data = kept
    return layer.bias.grad, layer.bias, swapped


def case_contiguous_leaves_the_view_alone():
    x = sample(2, 3)
    turned = x.t()
    turned.contiguous().zero_()
    turned[0] = 1
    return x, turned.is_contiguous()


def case_queue_of_features():
    queue, pointer = torch.zeros(2, 5), torch.zeros(1, dtype=torch.long)
    with torch.no_grad():
        for seed in range(2):
            queue[:, pointer : pointer + 2] = sample(2, 2, seed=seed).T
            pointer[0] = (int(pointer) + 2) % 5
    return queue, pointer


def case_sizes_from_tensors_and_numpy():
    x, count = sample(4, 3), torch.tensor([1, 2]).max()
    return (
        x[:count],
        x[np.int64(1) : np.int32(3)],
        x[range(2)],
        x[(0, 1), (2, 0)],
        torch.zeros(count, 2),
        x.new(count, 1).shape,
    )


def case_swapping_rows_through_views():
    x, y = sample(3, 2), sample(3, 2)
    x[0], x[1] = x[1], x[0]
    y[[0, 1]] = y[[1, 0]]
    y[1:] = y[:-1].clone()
    return x, y


def case_adversarial_input():
    x = sample(3)
    for _ in range(2):
        x.requires_grad = True
        (x * x).sum().backward()
        x = (x + 0.1 * x.grad.sign()).detach()
        x.clamp_(-1, 1)
    return x


def case_half_precision_and_pixels():
    pixels = torch.tensor([250, 3], dtype=torch.uint8)
    half = sample(2).half()
    half[0] = 2
    half *= half
    return (
        pixels + 10,
        pixels / 255,
        pixels * pixels,
        -pixels,
        half + 1,
        half * sample(2),
        half[[1]],
        half.bfloat16() * 2,
    )


def case_operands_on_strided_views():
    x = sample(3, 4)
    column, block = x[:, 1], x[1:, ::2]
    column += torch.ones(3)
    block *= x[:2, :2].clone().t()
    x[0] -= x[1]
    return x, column.t() @ x, -block, block > 0


def case_no_tensor_has_a_dtype_that_the_target_lacks():
    kinds = [torch.zeros(1, dtype=kind).dtype for kind in (torch.uint8, torch.int32, torch.bfloat16)]
    return [(kind in {torch.int16, torch.uint16, torch.int32}, kind != torch.uint32) for kind in kinds]
