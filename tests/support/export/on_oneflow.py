"""Migrated models in the hands of OneFlow's own code."""

import networks
import oneflow as flow
from prelude import sample


class Inference(flow.nn.Graph):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def build(self, *inputs):
        return self.model(*inputs)


class Training(Inference):
    def build(self, *inputs):
        loss = self.model(*inputs).square().mean()
        loss.backward()
        return loss


def exported(make):
    model, inputs = make(3)
    return Inference(model.eval())(*inputs)


def trained(make):
    model, inputs = make()
    step = Training(model)
    step.add_optimizer(flow.optim.SGD(model.parameters(), lr=0.01))
    return [step(*inputs) for _ in range(3)]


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
    parent = flow.nn.Sequential(model).to("cpu").double().float().eval()
    parent.load_state_dict(parent.state_dict())
    return list(parent.state_dict()), parent(*inputs), model.norm.training


def case_native_child():
    model, inputs = networks.recurrent()
    model.norm = flow.nn.PReLU()
    model.load_state_dict({"norm.weight": sample(1)}, strict=False)
    keys = list(model.double().float().state_dict())
    return keys, len(list(model.parameters())), model.eval()(*inputs), model.norm.training
