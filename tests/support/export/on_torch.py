"""The reference: what each case must give, computed by PyTorch in eager mode."""

import networks
import torch
from prelude import sample


def exported(make):
    model, inputs = make(3)
    return model.eval()(*inputs)


def trained(make):
    model, inputs = make()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    losses = []
    for _ in range(3):
        optimiser.zero_grad()
        losses.append(model(*inputs).square().mean())
        losses[-1].backward()
        optimiser.step()
    return losses


def case_export_convolutional():
    return exported(networks.convolutional)


def case_export_attention():
    return exported(networks.attention)


def case_export_recurrent():
    return exported(networks.recurrent)


def case_export_idioms():
    return exported(networks.idioms)


def case_paddle_inference_and_onnx_of_idioms():
    return [exported(networks.convertible_idioms)] * 2


def case_paddle_inference_and_onnx_of_a_model_saved_while_training():
    operators = ["batch_norm", "conv2d", "relu", "relu6"]
    return [[exported(networks.normalised)]] * 2, operators


def case_paddle_static_training_tracks_statistics():
    model, inputs = networks.normalised()
    model = model[:4]
    return [model(*inputs) for _ in range(2)], model[2].running_mean, model[2].running_var


def case_native_training_convolutional():
    return trained(networks.convolutional)


def case_native_training_attention():
    return trained(networks.attention)


def case_native_parent():
    model, inputs = networks.recurrent()
    return list(torch.nn.Sequential(model).state_dict()), model(*inputs), False


def case_native_child():
    model, inputs = networks.recurrent()
    model.norm = torch.nn.PReLU()
    model.load_state_dict({"norm.weight": sample(1)}, strict=False)
    return list(model.state_dict()), len(list(model.parameters())), model.eval()(*inputs), model.norm.training
