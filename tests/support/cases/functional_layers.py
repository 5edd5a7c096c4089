"""Activations, norms, losses, resampling and initialisers, where the targets' look-alikes differ."""

import copy
import math
import pickle

import torch
import torch.nn.functional as F
from prelude import filled, gradients, raises, sample
from torch import nn

SPECIAL = [math.nan, math.inf, -math.inf, 0.0, 100.0, -100.0]


def case_activations_of_special_values():
    names = (
        "relu relu6 leaky_relu elu selu celu softplus logsigmoid hardtanh hardsigmoid hardshrink softshrink"
    )
    return {name: getattr(F, name)(torch.tensor(SPECIAL)) for name in names.split()}


def case_gradients_at_the_kinks():
    kinks = torch.tensor([-3.0, -1.0, -0.5, 0.0, 0.5, 1.0, 3.0, 6.0])
    layers = [nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.2), nn.ELU(2.0), nn.SELU(), nn.Hardtanh(), nn.Hardswish()]
    layers += [nn.Hardsigmoid(), nn.Hardshrink(), nn.Softshrink(), nn.PReLU(), nn.Threshold(0.5, 2)]
    return {type(layer).__name__: gradients(layer, kinks) for layer in layers}


def case_inplace_activation_changes_the_residual():
    def block(x, activation):
        hidden = x * 2
        return activation(hidden) * 3 + hidden

    layers = [nn.ReLU(True), nn.LeakyReLU(0.2, True), nn.ELU(inplace=True), nn.SiLU(True), nn.ReLU6(True)]
    return [gradients(lambda x, layer=layer: block(x, layer), sample(3, 4)) for layer in layers]


def case_inplace_relu_after_any_layer():
    before = [nn.GroupNorm(2, 4), nn.MaxPool2d(2), nn.AvgPool2d(2), nn.BatchNorm2d(4), nn.InstanceNorm2d(4)]
    before += [nn.LayerNorm(4), nn.Conv2d(4, 2, 1), nn.Linear(4, 2), nn.Upsample(scale_factor=2)]
    before += [nn.AdaptiveAvgPool2d(2), nn.PixelShuffle(2), nn.GELU(), nn.ReflectionPad2d(1), nn.PReLU()]
    return {
        type(layer).__name__: gradients(filled(nn.Sequential(layer, nn.ReLU(True))), sample(2, 4, 4, 4))
        for layer in before
    }


def case_inplace_relu_on_a_view():
    def clipped_column(x):
        hidden = x * 2
        F.relu(hidden[:, 1], inplace=True)
        return hidden

    return gradients(clipped_column, sample(3, 4))


def case_inplace_relu_on_a_leaf_raises():
    return raises(lambda: F.relu(sample(3).requires_grad_(), inplace=True))


def case_results_do_not_alias_their_input():
    x = sample(1, 4, 2, 2)
    results = [F.pad(x, (0, 0)), F.pad(x, (-1, 0)), F.interpolate(x, 2), F.pixel_shuffle(x, 1)]
    for result in [*results, F.channel_shuffle(x, 1), F.max_pool2d(x, 1), F.adaptive_avg_pool2d(x, 2)]:
        result.zero_()
    return x


def case_results_can_be_viewed_flat():
    x = sample(2, 4, 3, 3)
    results = [F.softmax(x, 1), F.log_softmax(x, 1), F.pixel_shuffle(x, 2), F.glu(x, 1), F.normalize(x)]
    results += [F.interpolate(x, 4, mode="bicubic"), F.max_pool2d(x, 2, 2, 1, ceil_mode=True)]
    return [result.view(-1) for result in results]


def case_softmax_of_distant_scores():
    scores = torch.tensor([[0.0, -70.0, -1.0], [0.0, 1.0, 2.0]])
    masked = torch.tensor([[0.0, -math.inf, 1.0], [-math.inf] * 3, [-1e9, 2.0, -1e9]])
    return (
        F.softmax(scores, 1).log(),
        F.softmax(masked, 1) > 0,
        F.softmax(masked, 1),
        F.log_softmax(masked, 1),
    )


def case_causal_attention_gives_the_future_no_gradient():
    _, (gradient,) = gradients(
        lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True)[:, :, 1], sample(1, 1, 4, 3)
    )
    return gradient == 0


def case_max_pool_of_special_values():
    x = torch.tensor([[[[1.0, math.nan, -math.inf, -math.inf], [2.0, 0.0, -math.inf, -math.inf]]]])
    return F.max_pool2d(x, 2, return_indices=True), F.max_pool2d(x, 2), F.adaptive_max_pool2d(x, (1, 3))


def case_binary_cross_entropy_of_certain_predictions():
    certain, target = torch.tensor([0.0, 0.0, 1.0, 1.0]), torch.tensor([0.0, 1.0, 0.0, 1.0])
    return [
        gradients(lambda p, t=t: F.binary_cross_entropy(p, t, reduction="none"), certain.to(t.dtype))
        for t in (target, target.double())
    ]


def case_cross_entropy_with_every_target_ignored():
    return gradients(lambda x: F.cross_entropy(x, torch.tensor([-100, -100])), sample(2, 3))


def case_cross_entropy_with_many_ignored_targets():
    targets = torch.arange(4000) % 3 * 51 - 100
    targets = torch.where(targets == -49, 0, targets)
    return gradients(lambda x: F.cross_entropy(x, targets), sample(4000, 3))


def case_norms_with_one_frozen_vector():
    results = []
    for frozen in ("weight", "bias"):
        for norm in (nn.BatchNorm1d(4), nn.BatchNorm1d(4).eval(), nn.GroupNorm(2, 4), nn.LayerNorm(5)):
            getattr(filled(norm), frozen).requires_grad_(False)
            (norm(sample(3, 4, 5)) * sample(3, 4, 5, seed=1)).sum().backward()
            results.append((norm.weight.grad, norm.bias.grad))
    return results


def case_norms_of_data_far_from_zero():
    data = sample(64, 4, 8) * 10 + 2000
    return F.batch_norm(data, None, None, training=True), F.group_norm(data, 2), F.layer_norm(data, (4, 8))


def case_cross_entropy_with_banned_classes():
    logits = torch.tensor([[0.5, -math.inf, 1.0], [-math.inf, 0.0, 2.0]])
    return gradients(lambda x: F.cross_entropy(x, torch.tensor([0, -100])), logits)


def case_ctc_with_an_impossible_alignment():
    def loss(x, zero_infinity):
        targets = torch.tensor([[1, 1, 1], [2, 0, 0], [0, 0, 0]])
        return F.ctc_loss(x.log_softmax(2), targets, [4, 3, 2], [3, 1, 0], 0, "none", zero_infinity)

    return gradients(lambda x: loss(x, True), sample(4, 3, 3)), loss(sample(4, 3, 3), False)


def case_zero_vectors_have_finite_gradients():
    zeros = torch.zeros(2, 3)
    return gradients(F.normalize, zeros), gradients(F.cosine_similarity, zeros, sample(2, 3))


def case_batch_norm_twice_before_backward():
    norm = filled(nn.BatchNorm2d(3))
    return gradients(lambda x: norm(x) + norm(x * 2) + norm.eval()(x), sample(4, 3, 2, 2)), norm.running_var


def case_batch_norm_of_a_constant_channel():
    mean, variance = torch.zeros(2), torch.ones(2)
    result = F.batch_norm(torch.full((4, 2), 2.0), mean, variance, training=True, momentum=1.0)
    return result, mean, variance.abs() < 1e-9, variance >= 0


def case_dropout_scales_values_and_gradients_alike():
    result, (gradient,) = gradients(lambda x: F.dropout(x, 0.25), torch.ones(200, 200))
    return torch.allclose(gradient, result * sample(200, 200, seed=7)), round(
        (result == 0).float().mean().item() * 20
    )


def case_dropout_repeats_after_seeding():
    def draw():
        torch.manual_seed(3)
        return F.dropout(torch.ones(64)), F.dropout(torch.ones(64))

    (first, second), (again, _) = draw(), draw()
    return torch.equal(first, again), torch.equal(first, second)


def case_resizing_bytes():
    image = (sample(1, 3, 9, 7).abs() * 90).clamp(max=255).to(torch.uint8)
    smooth = [("bilinear", False), ("bilinear", True), ("bicubic", False), ("bicubic", True)]
    return F.interpolate(image, (4, 11)), [
        F.interpolate(image, (4, 11), mode=m, antialias=a) for m, a in smooth
    ]


def case_sizes_as_tensors_and_shapes():
    x = sample(1, 2, 4, 6)
    return (
        F.interpolate(x, size=torch.tensor([3, 5]).unbind()),
        F.avg_pool2d(x, x.size()[2:]),
        F.adaptive_avg_pool2d(x, (None, 2)),
        F.pad(x, [torch.tensor(1), 0]),
        F.layer_norm(x, x.shape[1:]),
    )


def case_bad_input_raises_what_pytorch_raises():
    x, image = sample(2, 3), sample(1, 2, 3, 3)
    calls = [
        lambda: F.cross_entropy(x, torch.tensor([0, 3])),
        lambda: F.cross_entropy(x, torch.tensor([0, 1, 1])),
        lambda: F.nll_loss(x, torch.tensor([0, -1])),
        lambda: F.binary_cross_entropy(x * 9, x),
        lambda: F.binary_cross_entropy_with_logits(x, x[0]),
        lambda: F.mse_loss(x, x, reduction="average"),
        lambda: F.linear(x, sample(3, 2)),
        lambda: F.conv2d(image, sample(1, 3, 1, 1)),
        lambda: F.conv2d(image, sample(1, 2, 4, 4)),
        lambda: F.max_pool2d(image, 4),
        lambda: F.pad(image, (3, 0, 0, 0), "reflect"),
        lambda: F.batch_norm(x[:1], None, None, training=True),
        lambda: F.layer_norm(x, (2,)),
        lambda: F.interpolate(image, 2, 2.0),
        lambda: F.interpolate(image, 2, mode="linear"),
        lambda: F.dropout(x, 1.5),
        lambda: F.embedding(torch.tensor([-1]), x),
        lambda: nn.init.xavier_uniform_(x[0]),
    ]
    return [raises(call) for call in calls]


class FocalLoss(nn.modules.loss._WeightedLoss):
    def __init__(self, weight, size_average=None):
        super().__init__(weight, size_average)

    def forward(self, input, target):
        return F.nll_loss(input.log_softmax(1) * 2, target, self.weight, reduction=self.reduction)


class SamePool(nn.MaxPool2d):
    def forward(self, x):
        return super().forward(F.pad(x, (0, self.kernel_size - self.stride) * 2, value=-math.inf))


def case_subclasses():
    loss = FocalLoss(torch.tensor([1.0, 2.0, 3.0]), False)
    pool = SamePool(3, 2)
    return (
        loss(sample(2, 3), torch.tensor([2, 0])),
        list(loss.state_dict()),
        pool(sample(1, 4, 4)),
        repr(pool),
    )


def case_layers_copy_and_pickle():
    model = nn.Sequential(nn.ZeroPad2d(1), nn.PReLU(), nn.MaxPool2d(2), nn.Dropout(0.0), nn.Flatten())
    x = sample(1, 1, 2, 2)
    return (
        copy.deepcopy(model)(x),
        pickle.loads(pickle.dumps(model))(x),
        pickle.loads(pickle.dumps(F.conv2d))(x, x),
    )


def case_initialisers_fill_slices_of_parameters():
    weight = nn.Parameter(torch.zeros(6, 3))
    for block in weight.data.chunk(2):
        nn.init.orthogonal_(block)
    column = nn.Parameter(torch.zeros(2, 2))
    nn.init.constant_(column[:, 1], 3)
    return (
        (weight.t() @ weight + 0.25).round().detach(),
        column.detach(),
        weight.is_leaf,
        column.requires_grad,
    )


def case_root_of_a_rectified_value_has_no_nan_in_its_gradient():
    values, zeros = sample(3, 4), torch.zeros(3, 4)
    values[0, 0] = 0
    rectifiers = [
        F.relu,
        lambda x: F.relu(x * 1, inplace=True),
        lambda x: F.relu(x.double()),
        lambda x: x.clamp(min=0),
        lambda x: torch.max(x + 0.1, zeros),
        lambda x: -torch.minimum(x + 0.1, zeros[0]),
    ]
    found = [gradients(lambda x, rectify=rectify: rectify(x).sqrt(), values) for rectify in rectifiers]
    return found, [result == 0 for result, _ in found]


def case_layers_with_frozen_parameters_pass_the_gradient_on():
    def frozen(layer, shape):
        return gradients(filled(layer).requires_grad_(False), sample(*shape))

    def on_constant_input(layer, shape):
        filled(layer)(sample(*shape)).square().sum().backward()
        return [parameter.grad for parameter in layer.parameters()]

    layers = [
        (lambda: torch.nn.LayerNorm(4), (2, 3, 4)),
        (lambda: torch.nn.PReLU(3), (2, 3, 4)),
        (lambda: torch.nn.ConvTranspose2d(3, 2, 2, (1, 2)), (2, 3, 4, 4)),
        (lambda: torch.nn.GRU(4, 3), (2, 3, 4)),
        (lambda: torch.nn.TransformerEncoderLayer(4, 2, 8, 0.0), (2, 3, 4)),
    ]
    return [frozen(make(), shape) for make, shape in layers], [
        on_constant_input(make(), shape) for make, shape in layers[:3]
    ]


def case_batch_norm_takes_slices_of_longer_vectors():
    def slim(x, wide):
        mean, variance = sample(6, seed=2)[3:], (sample(6, seed=3).abs() + 1)[3:]
        return F.batch_norm(x, mean, variance, wide[3:], wide[:3])

    return gradients(slim, sample(2, 3, 4), sample(6, seed=1))


def case_norm_weights_that_start_at_zero_get_a_gradient():
    norms = [lambda x, w, b: F.group_norm(x, 2, w, b), lambda x, w, b: F.instance_norm(x, None, None, w, b)]
    x, weight, bias = sample(2, 4, 3, 4), sample(4, seed=1), sample(4, seed=2)
    return [gradients(norm, x, weight * size, bias) for norm in norms for size in (0, 1e-5)]


def case_softplus_is_a_valid_scale_far_below_zero():
    x = torch.linspace(-40, 30, 15)
    return [gradients(lambda x, beta=beta: F.softplus(x, beta).log(), x) for beta in (1, 2)]


def case_learnt_exponent_of_rectified_values():
    return gradients(lambda x, p: F.relu(x).pow(p), sample(3, 4), torch.tensor([3.0]))


def case_grid_on_the_border_gets_no_gradient():
    grid = torch.tensor([[[[-1.0, 0.3], [0.2, 1.0]]]])
    return gradients(lambda x, at: F.grid_sample(x, at, "bilinear", "border", True), sample(1, 2, 4, 4), grid)
