"""Migrated models in the hands of Paddle's own code."""

import re
from pathlib import Path

import networks
import paddle
from prelude import sample


def saved(model, inputs, path):
    """The batch size is left open."""
    specs = [paddle.static.InputSpec([None, *each.shape[1:]], each.dtype) for each in inputs]
    paddle.jit.save(model, path, specs)
    return path


def exported(make):
    model, inputs = make(3)
    return paddle.jit.load(saved(model.eval(), inputs, make.__name__))(*inputs)


def deployed(path, inputs, with_onednn):
    """The results of Paddle Inference, and of ONNX Runtime."""
    import onnxruntime
    import paddle2onnx

    config = paddle.inference.Config(f"{path}.json", f"{path}.pdiparams")
    if not with_onednn:
        config.disable_onednn()
    paddle2onnx.export(f"{path}.json", f"{path}.pdiparams", f"{path}.onnx", optimize_tool="None")
    session = onnxruntime.InferenceSession(f"{path}.onnx", providers=["CPUExecutionProvider"])
    predictor = paddle.inference.create_predictor(config)
    arrays = session.run(None, {name: x.numpy() for name, x in zip(predictor.get_input_names(), inputs)})
    return predictor.run(inputs), [paddle.to_tensor(array) for array in arrays]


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


def case_paddle_inference_and_onnx_of_a_model_saved_while_training():
    model, inputs = networks.normalised(3)
    results = deployed(saved(model, inputs, "training"), inputs, with_onednn=True)
    names = set(re.findall(r'"#":"1\.(\w+)"', Path("training.json").read_text()))
    return results, sorted(names & {"batch_norm", "conv2d", "hardtanh", "relu", "relu6", "rsqrt"})


def case_export_convolutional():
    return exported(networks.convolutional)


def case_export_attention():
    return exported(networks.attention)


def case_export_recurrent():
    return exported(networks.recurrent)


def case_export_idioms():
    return exported(networks.idioms)


def case_paddle_inference_and_onnx_of_idioms():
    """oneDNN cannot run Paddle's own interpolation."""
    model, inputs = networks.convertible_idioms(3)
    return deployed(saved(model.eval(), inputs, "convertible"), inputs, with_onednn=False)


def case_paddle_static_training_tracks_statistics():
    model, inputs = networks.normalised()
    model = model[:4]
    step = paddle.jit.to_static(model, full_graph=True, backend=None)
    return [step(*inputs) for _ in range(2)], model[2].running_mean, model[2].running_var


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
