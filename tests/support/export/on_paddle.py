"""Migrated models in the hands of Paddle's own code."""

import networks
import paddle
from prelude import sample


def exported(make):
    """The batch size is left open."""
    model, inputs = make(3)
    specs = [paddle.static.InputSpec([None, *each.shape[1:]], each.dtype) for each in inputs]
    paddle.jit.save(model.eval(), make.__name__, specs)
    return paddle.jit.load(make.__name__)(*inputs)


def trained(make):
    model, inputs = make()
    model = paddle.DataParallel(model)
    optimiser = paddle.optimizer.SGD(0.01, parameters=model.parameters())
    losses = []
    for _ in range(3):
        model.set_state_dict(model.state_dict())
        optimiser.clear_grad()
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


def case_native_training_convolutional():
    return trained(networks.convolutional)


def case_native_training_attention():
    return trained(networks.attention)


def case_native_parent():
    model, inputs = networks.recurrent()
    model.sublayers = paddle.nn.Identity()  # Paddle's own code must still reach its method of this name
    parent = paddle.nn.Sequential(model).to(device="cpu", dtype="float32").eval()
    return list(parent.state_dict()), parent(*inputs), model.norm.training


def case_native_child():
    model, inputs = networks.recurrent()
    model.norm = paddle.nn.PReLU()
    model.load_state_dict({"norm._weight": sample(1)}, strict=False)
    keys = [key.replace("._weight", ".weight") for key in model.double().float().state_dict()]
    return keys, len(list(model.parameters())), model.eval()(*inputs), model.norm.training
