"""Layers with parameters, their subclasses, and the utilities that wrap them."""

import copy

import torch
import torch.nn.functional as F
from prelude import filled, raises, sample
from torch import nn
from torch.nn.modules.conv import _ConvNd
from torch.nn.modules.utils import _pair
from torch.nn.utils import parametrize, rnn


def trained_once(module, output):
    """The output, with the parameters' gradients for a loss that weighs each entry differently."""
    (output * sample(*output.shape, seed=9)).sum().backward()
    return output, {name: parameter.grad for name, parameter in module.named_parameters()}


def case_subclasses_of_layers():
    class Standardised(nn.Conv2d):
        def forward(self, x):
            return self._conv_forward(x, self.weight - self.weight.mean(), self.bias)

    class Bare(_ConvNd):
        def __init__(self, size):
            super().__init__(
                2, 4, _pair(size), _pair(1), _pair(0), _pair(1), False, _pair(0), 1, True, "zeros"
            )

        def forward(self, x):
            return F.conv2d(x, self.weight, self.bias, self.stride)

    class Last(nn.LayerNorm):
        def forward(self, x):
            return super().forward(x.transpose(1, -1)).transpose(1, -1)

    class Zeroed(nn.Linear):
        def reset_parameters(self):
            nn.init.zeros_(self.weight)

    net = filled(nn.Sequential(Standardised(1, 2, 3, 1, 1, padding_mode="replicate"), Bare(2), Last(4)))
    return trained_once(net, net(sample(2, 1, 3, 4))), Zeroed(2, 2, False).weight


def case_bad_arguments_and_inputs():
    return [
        raises(lambda: nn.Conv2d(3, 4, 1, groups=2)),
        raises(lambda: nn.Conv1d(1, 1, 3, 2, "same")),
        raises(lambda: nn.ConvTranspose1d(1, 1, 2)(sample(1, 1, 3), output_size=[9])),
        raises(lambda: nn.BatchNorm2d(2)(sample(2, 2))),
        raises(lambda: nn.GroupNorm(2, 3)),
        raises(lambda: nn.Embedding(2, 2, 2)),
        raises(lambda: nn.GRU(2, 3)(sample(4, 1, 5))),
        raises(lambda: nn.GRU(2, 3)(sample(4, 2, 2), sample(1, 1, 3))),
        raises(lambda: nn.LSTMCell(2, 3)(sample(2, 2), (sample(1, 3), sample(1, 3)))),
        raises(lambda: rnn.pack_padded_sequence(sample(3, 2, 1), [1, 2])),
        raises(lambda: rnn.pack_padded_sequence(sample(3, 2, 1), [2, 0])),
    ]


def case_batch_norm_switched_after_construction():
    norm = nn.BatchNorm1d(2)
    norm(sample(4, 2))
    norm.track_running_stats = False
    untracked = (
        norm(sample(4, 2, seed=1)),
        norm.eval()(sample(4, 2, seed=2)),
        copy.deepcopy(norm.state_dict()),
    )
    norm.track_running_stats = True
    norm.reset_running_stats()
    return untracked, dict(norm.state_dict())


def case_batch_norm_subclass_with_private_names():
    class Shifted(nn.BatchNorm1d):
        def __init__(self):
            super().__init__(2)
            self._momentum, self._epsilon = 0.5, 2.0
            self._variance = nn.Parameter(torch.ones(2))
            self.register_buffer("_mean", torch.full((2,), 3.0))

        def forward(self, x):
            return super().forward(x) * self._momentum * self._variance + self._mean + self._epsilon

    norm = Shifted()
    return norm(sample(4, 2)), dict(norm.state_dict()), hasattr(norm, "_num_features")


def case_recurrent_gradients_in_eval_mode():
    results = []
    for kind in (nn.RNN, nn.GRU, nn.LSTM):
        for options in ({"bias": False}, {"num_layers": 2, "bidirectional": True, "dropout": 0.5}):
            layer = filled(kind(2, 3, batch_first=True, **options)).eval()
            results.append(trained_once(layer, layer(sample(2, 4, 2))[0]))
    return results


def case_only_the_final_state_is_used():
    results = []
    for kind, pick in (
        (nn.GRU, lambda h: h),
        (nn.LSTM, lambda both: both[0]),
        (nn.LSTM, lambda both: both[1]),
    ):
        layer = filled(kind(2, 3, 2))
        results.append(trained_once(layer, pick(layer(sample(4, 2, 2))[1])))
    return results


def case_recurrence_with_frozen_parts():
    layer, x, start = filled(nn.GRU(2, 3)), sample(4, 2, 2).requires_grad_(), sample(1, 2, 3).requires_grad_()
    layer.weight_ih_l0.requires_grad_(False)
    partly = trained_once(layer, layer(sample(4, 2, 2), start)[0]), start.grad
    layer.requires_grad_(False)(x)[0].sum().backward()
    with torch.no_grad():
        return partly, x.grad, layer(x)


def case_dropout_acts_between_layers_only():
    layer = filled(nn.LSTM(2, 3, 2, dropout=1.0))
    return layer(sample(4, 2, 2))


def case_packed_sequences_through_recurrent_layers():
    results, lengths = [], torch.tensor([2, 5, 3, 2])
    for layer in (nn.LSTM(2, 3, 2, bidirectional=True), nn.LSTM(2, 3, proj_size=2), nn.GRU(2, 3, 2)):
        x = sample(4, 5, 2).requires_grad_()
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        _, state = filled(layer)(packed)
        output, state = layer(packed, state)
        padded, sizes = rnn.pad_packed_sequence(output, batch_first=True)
        results.append([trained_once(layer, padded), sizes, state, x.grad, output.batch_sizes])
    return results


def case_weight_drop_on_a_recurrent_layer():
    layer = filled(nn.LSTM(2, 2))
    raw = layer._parameters.pop("weight_hh_l0")
    layer.register_parameter("raw", raw)
    layer.weight_hh_l0 = raw * torch.tensor([0.0, 2.0])
    layer.flatten_parameters()
    return trained_once(layer, layer(sample(3, 1, 2))[0]), len(layer.all_weights[0]), layer._all_weights


def case_encoder_zeroes_padding_only_during_inference():
    layer = nn.TransformerEncoderLayer(4, 2, 4, 0.0, batch_first=True)
    encoder, x = filled(nn.TransformerEncoder(layer, 2, nn.LayerNorm(4))).eval(), sample(2, 3, 4)
    at_the_end = torch.tensor([[False, False, True], [False, True, True]])
    with torch.no_grad():
        inferred = [encoder(x, src_key_padding_mask=mask) for mask in (at_the_end, at_the_end.flip(1))]
    return inferred, encoder(x, src_key_padding_mask=at_the_end)


def case_encoder_with_a_users_layer():
    class Spy(nn.TransformerEncoderLayer):
        def _ff_block(self, x):
            return super()._ff_block(x) * 2

        def forward(self, src, src_mask=None, src_key_padding_mask=None, is_causal=False):
            log.append((src_mask, is_causal))
            return super().forward(src, src_mask, src_key_padding_mask, is_causal)

    log, encoder = [], filled(nn.TransformerEncoder(Spy(4, 2, 4, 0.0, nn.SiLU()), 1))
    return encoder(sample(3, 2, 4), torch.ones(3, 3).triu(1).bool()), log


def case_lazy_layers_keep_their_parameters():
    net, twin = (nn.Sequential(nn.LazyConv1d(2, 1), nn.LazyBatchNorm1d(), nn.LazyLinear(2)) for _ in range(2))
    weight, twin = net.double()[0].weight, twin.double()
    twin[0] = copy.deepcopy(twin[0])
    early = raises(lambda: weight.shape), net[0].has_uninitialized_params()
    x = sample(2, 3, 4).double()
    net(x)
    twin.load_state_dict(filled(net).state_dict())
    return early, weight is net[0].weight, trained_once(net, net(x)), twin(x), twin[2].in_features


def case_weight_norm_trains_both_parts():
    layer = filled(nn.utils.weight_norm(nn.ConvTranspose1d(2, 3, 2), dim=1))
    return trained_once(layer, layer(sample(1, 2, 3))), raises(lambda: nn.utils.remove_spectral_norm(layer))


def case_spectral_norm_iterates_only_in_training():
    results = []
    for wrap in (nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm):
        layer = wrap(nn.Linear(4, 3))
        state = layer.state_dict()
        layer.load_state_dict({key: sample(*state[key].shape, seed=len(key)) for key in state})
        twice = trained_once(layer, layer(sample(2, 4)) - layer(sample(2, 4, seed=1)))
        results.append([twice, layer.eval()(sample(2, 4)), dict(layer.state_dict())])
    return results


def case_stacked_parametrizations():
    class Doubled(nn.Module):
        def forward(self, x):
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    layer = filled(nn.Linear(2, 2))
    weight = layer.weight
    for _ in range(2):
        parametrize.register_parametrization(layer, "weight", Doubled())
    stacked = layer.weight.detach().clone()
    layer.weight = sample(2, 2)
    twin = copy.deepcopy(layer)
    copied = trained_once(twin, twin(sample(1, 2)))
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    return stacked, layer.weight is weight, weight, copied


def case_functional_call_with_ties_and_buffers():
    net = filled(nn.Sequential(nn.Linear(2, 2, False), nn.BatchNorm1d(2), nn.Linear(2, 2)))
    net[2].weight = net[0].weight
    given = {"0.weight": sample(2, 2).requires_grad_(), "1.running_mean": torch.ones(2)}
    output = torch.func.functional_call(net, given, (sample(3, 2),))
    strict = raises(lambda: torch.func.functional_call(net, given, sample(3, 2), strict=True))
    return trained_once(net, output), given["0.weight"].grad, given, net[1].running_mean, strict


def case_clipping_reaches_the_optimiser():
    layer = filled(nn.Linear(3, 2))
    optimiser = torch.optim.SGD(layer.parameters(), lr=1.0)
    norms = []
    for order in (2, 1, float("inf")):
        optimiser.zero_grad()
        layer(sample(4, 3)).pow(2).sum().backward()
        norms.append(nn.utils.clip_grad_norm_(layer.parameters(), 0.1, order))
        optimiser.step()
    layer.bias.grad = torch.full((2,), float("nan"))
    return (
        norms,
        layer.weight,
        raises(lambda: nn.utils.clip_grad_norm_(layer.bias, 1, error_if_nonfinite=True)),
    )


def case_batch_norm_of_activations_far_from_zero():
    norm, image = nn.BatchNorm2d(3), (sample(2, 3, 8, 12) * 0.05 + 5).requires_grad_()
    return norm(image), norm.running_mean, norm.running_var
