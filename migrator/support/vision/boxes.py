"""torchvision's operators on boxes, and its detection losses."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, native, to_numpy
from ..core.dtypes import as_float
from ..nn.functional.losses import binary_cross_entropy_with_logits, mean_of_all
from ..operators.arithmetic import maximum, minimum, pow
from ..operators.elementwise import sigmoid
from ..operators.joining import cat, stack
from ..operators.reductions import sum
from ..operators.rounding import clamp


def _rectangle_area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """Convert between corners, corner and size, and centre and size."""
    if not {in_fmt, out_fmt} <= {"xyxy", "xywh", "cxcywh"}:
        raise ValueError(f"The box formats are xyxy, xywh and cxcywh, not {in_fmt} and {out_fmt}.")
    if in_fmt == out_fmt:
        return boxes.clone()
    boxes = as_float(boxes) if "cxcywh" in (in_fmt, out_fmt) else boxes
    low, high = boxes[..., :2], boxes[..., 2:]
    if in_fmt != "xyxy":
        low, high = (low, low + high) if in_fmt == "xywh" else (low - 0.5 * high, low + 0.5 * high)
    return cat(
        [(low + high) / 2 if out_fmt == "cxcywh" else low, high if out_fmt == "xyxy" else high - low], -1
    )


def box_area(boxes: Tensor, fmt: str = "xyxy") -> Tensor:
    """The areas of boxes."""
    return _rectangle_area(boxes[..., 2:] - boxes[..., :2] if fmt == "xyxy" else boxes[..., 2:])


def _overlap_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    overlap = _rectangle_area(clamp(minimum(a[..., 2:], b[..., 2:]) - maximum(a[..., :2], b[..., :2]), min=0))
    return overlap, box_area(a) + box_area(b) - overlap


def _hull_sides(a: Tensor, b: Tensor) -> Tensor:
    return maximum(a[..., 2:], b[..., 2:]) - minimum(a[..., :2], b[..., :2])


def _generalized_iou(a: Tensor, b: Tensor, eps: float) -> Tensor:
    (overlap, union), hull = _overlap_and_union(a, b), _rectangle_area(_hull_sides(a, b))
    return overlap / (union + eps) - (hull - union) / (hull + eps)


def _distance_iou(a: Tensor, b: Tensor, eps: float, complete: bool) -> Tensor:
    (overlap, union), hull = _overlap_and_union(a, b), _hull_sides(a, b)
    iou, gap = overlap / (union + eps), (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    result = iou - sum(gap * gap, -1) / (sum(hull * hull, -1) + eps)
    if not complete:
        return result
    slant_a, slant_b = (native.atan((c[..., 2] - c[..., 0]) / (c[..., 3] - c[..., 1])) for c in (a, b))
    mismatch = 4 / math.pi**2 * (slant_a - slant_b) * (slant_a - slant_b)
    return result - (mismatch / (1 - iou + mismatch + eps)).detach() * mismatch


def _all_pairs(boxes1: Tensor, boxes2: Tensor) -> tuple[Tensor, Tensor]:
    return as_float(boxes1).unsqueeze(-2), as_float(boxes2).unsqueeze(-3)


def box_iou(boxes1: Tensor, boxes2: Tensor, fmt: str = "xyxy") -> Tensor:
    """The intersection over union of all pairs."""
    overlap, union = _overlap_and_union(*_all_pairs(*(box_convert(b, fmt, "xyxy") for b in (boxes1, boxes2))))
    return overlap / union


def generalized_box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """The generalised intersection over union of all pairs."""
    return _generalized_iou(*_all_pairs(boxes1, boxes2), 0.0)


def distance_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    """The intersection over union of all pairs, less the distance of their centres."""
    return _distance_iou(*_all_pairs(boxes1, boxes2), eps, False)


def complete_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    """`distance_box_iou`, less the mismatch of the shapes."""
    return _distance_iou(*_all_pairs(boxes1, boxes2), eps, True)


def _detection_loss(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"The reduction is 'none', 'mean' or 'sum', not {reduction!r}.")
    count = max(math.prod(losses.shape), 1) if reduction == "mean" else 1
    return losses if reduction == "none" else sum(losses) / count


def generalized_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """One minus the generalised intersection over union of matching boxes."""
    return _detection_loss(1 - _generalized_iou(as_float(boxes1), as_float(boxes2), eps), reduction)


def distance_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """One minus `distance_box_iou` of matching boxes."""
    return _detection_loss(1 - _distance_iou(as_float(boxes1), as_float(boxes2), eps, False), reduction)


def complete_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """One minus `complete_box_iou` of matching boxes."""
    return _detection_loss(1 - _distance_iou(as_float(boxes1), as_float(boxes2), eps, True), reduction)


def sigmoid_focal_loss(
    inputs: Tensor, targets: Tensor, alpha: float = 0.25, gamma: float = 2, reduction: str = "none"
) -> Tensor:
    """The focal loss. Paddle's has another argument order and sums by default."""
    miss = targets + sigmoid(inputs) * (1 - 2 * targets)
    losses = binary_cross_entropy_with_logits(inputs, targets, reduction="none") * pow(miss, gamma)
    if alpha >= 0:
        losses = losses * (alpha * targets + (1 - alpha) * (1 - targets))
    return mean_of_all(losses) if reduction == "mean" else _detection_loss(losses, reduction)


def clip_boxes_to_image(boxes: Tensor, size: Any) -> Tensor:
    """Keep corners inside an image of a height and width."""
    return stack([clamp(boxes[..., at], 0, size[1 - at % 2]) for at in range(4)], -1)


def remove_small_boxes(boxes: Tensor, min_size: float) -> Tensor:
    """The indices of the boxes with both sides at least a length."""
    corners = to_numpy(boxes)
    return array_beside(np.flatnonzero((corners[:, 2:] - corners[:, :2] >= min_size).all(1)), boxes)


def masks_to_boxes(masks: Tensor) -> Tensor:
    """The smallest box around each mask."""
    places = [np.argwhere(mask)[:, ::-1] for mask in to_numpy(masks)]
    corners = [[*at.min(0), *at.max(0)] if len(at) else [0] * 4 for at in places]
    return array_beside(np.array(corners, np.float32).reshape(-1, 4), masks)


def _suppressed_in_order(corners: np.ndarray, order: np.ndarray, threshold: float) -> list[int]:
    areas, kept = (corners[:, 2:] - corners[:, :2]).prod(1), []
    while len(order):
        best, order = order[0], order[1:]
        kept.append(best)
        sides = np.minimum(corners[best, 2:], corners[order, 2:]) - np.maximum(
            corners[best, :2], corners[order, :2]
        )
        overlap = sides.clip(0).prod(1)
        with np.errstate(all="ignore"):
            order = order[~(overlap / (areas[best] + areas[order] - overlap) > threshold)]
    return kept


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Any, iou_threshold: float) -> Tensor:
    """Non-maximum suppression within each group, with the kept indices in order of score."""
    if boxes.ndim != 2 or boxes.shape[1] != 4 or tuple(scores.shape) != (boxes.shape[0],):
        raise RuntimeError(
            f"nms needs N x 4 boxes and N scores, not {tuple(boxes.shape)} and {tuple(scores.shape)}."
        )
    corners, order = to_numpy(boxes), np.argsort(-to_numpy(scores), kind="stable")
    groups, keep = np.zeros(len(order)) if idxs is None else to_numpy(idxs)[order], np.zeros(len(order), bool)
    for group in np.unique(groups):
        keep[_suppressed_in_order(corners, order[groups == group], iou_threshold)] = True
    return array_beside(order[keep[order]], boxes)


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Non-maximum suppression. Paddle's has another argument order, and OneFlow's needs a GPU."""
    return batched_nms(boxes, scores, None, iou_threshold)
