"""What a port does on a machine with two accelerators. Each case asserts what PyTorch does with two GPUs."""

import copy
import ctypes
import io
import os
import pickle
import threading

import numpy as np
import torch
import torch.nn.functional as F
from prelude import filled, raises, sample
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def counter(name, *arguments):
    plugin = ctypes.CDLL(os.environ["CUSTOM_DEVICE_ROOT"] + "/libhostdev.so")
    return getattr(plugin, f"hostdev_{name}")(*arguments)


def increase(function, *counted):
    before = counter(*counted)
    function()
    return counter(*counted) - before


def waits(function):
    function()
    return increase(function, "copies", 1)


def where(*tensors):
    return {str(tensor.device) for tensor in tensors}


def assert_close(found, wanted, tolerance=1e-4):
    for one, other in zip(found, wanted, strict=True):
        values = [each.detach().float().cpu().numpy() for each in (one, other)]
        np.testing.assert_allclose(*values, rtol=tolerance, atol=tolerance)


def results(function, device, *inputs, dtype=torch.float32):
    leaves = [each.to(device, dtype).detach().requires_grad_() for each in inputs]
    result = function(*leaves)
    (result.float() * sample(*result.shape, seed=9).to(device)).sum().backward()
    return [result, *(leaf.grad for leaf in leaves)]


def case_cuda_names_the_accelerator():
    x = torch.ones(2).cuda()
    assert torch.cuda.is_available() and torch.cuda.device_count() >= 1
    assert (x.device.type, x.device.index, x.is_cuda, x.is_cpu, x.get_device()) == ("cuda", 0, True, False, 0)
    assert x.device == torch.device("cuda:0") != torch.device("cuda") and x.device != "cuda:0"
    assert pickle.loads(pickle.dumps(x.device)) == copy.deepcopy(x.device) == x.device
    assert x.to("cuda") is x and x.type() == "torch.cuda.FloatTensor" and "device='cuda:0'" in repr(x)
    assert raises(lambda: x.to("cuda:99")) == "RuntimeError"
    assert isinstance(torch.cuda.get_device_name(), str)


def case_set_device_chooses_what_cuda_means():
    def made():
        name = "cuda"
        return where(torch.zeros(2, device=name), torch.randn(2, device="cuda"), nn.Linear(1, 1).cuda().bias)

    with torch.cuda.device(1):
        assert torch.cuda.current_device() == 1 and made() == {"cuda:1"} and where(torch.zeros(2)) == {"cpu"}
        in_thread = []
        thread = threading.Thread(target=lambda: in_thread.append(torch.cuda.current_device()))
        thread.start()
        thread.join()
    assert made() == {"cuda:0"} and in_thread == [0]


def case_the_cpu_is_the_default():
    array = np.zeros(3, "float32")
    shared = torch.from_numpy(array)
    array[0] = 1
    assert shared.tolist() == [1, 0, 0] and where(shared, torch.arange(3), nn.Linear(1, 1).bias) == {"cpu"}
    loader = DataLoader(TensorDataset(torch.arange(4.0)), 2, num_workers=1, pin_memory=True)
    assert [(x.tolist(), x.is_pinned(), x.is_cuda) for (x,) in loader] == [
        ([0, 1], True, False),
        ([2, 3], True, False),
    ]
    assert not shared.is_pinned() and shared.pin_memory().is_pinned()


def case_each_generator_has_its_own_state():
    def draws():
        return torch.rand(2).tolist(), torch.rand(2, device="cuda").tolist()

    torch.manual_seed(1)
    states, first = (torch.get_rng_state(), torch.cuda.get_rng_state()), draws()
    torch.set_rng_state(states[0])
    second = draws()
    torch.cuda.set_rng_state(states[1])
    third = draws()
    assert second[0] == first[0] != third[0] and second[1] != first[1] == third[1]
    torch.manual_seed(1)
    assert draws() == first and torch.Generator("cuda").device.type == "cuda"
    for draw in (lambda: torch.randperm(9, device="cuda"), lambda: torch.randint(99, (9,), device="cuda")):
        draw()
    assert torch.rand(2).tolist() == third[0]


def case_gradients_cross_moves():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    loss = ((x * x).cuda().to("cuda:1").double() ** 2).cpu().sum()
    loss.backward(retain_graph=True)
    loss.backward()
    assert x.grad.tolist() == [8, 64] and where(x.grad) == {"cpu"}
    layer = nn.Linear(2, 1).cuda()
    layer(x.detach().cuda()).cpu().sum().backward()
    assert layer.weight.grad.tolist() == [[1, 2]] and where(layer.weight.grad) == {"cuda:0"}


def case_a_number_on_the_cpu_keeps_its_gradient_there():
    scale = torch.tensor(2.0, requires_grad=True)
    x = torch.ones(3, device="cuda")
    ((x * scale).sum() + scale / x.sum()).backward()
    assert where(scale.grad) == {"cpu"}
    assert_close([scale.grad], [torch.tensor(3 + 1 / 3)])


def case_nothing_drifts():
    for device in ("cpu", "cuda:1"):
        model = nn.ModuleList([nn.LSTM(2, 2), nn.LeakyReLU(), nn.BatchNorm1d(4)]).cuda().to(device)
        x = sample(3, 4, 2).to(device)
        output = model[2](model[1](model[0](x)[0]))
        output.sum().backward()
        optimiser = torch.optim.Adam(model.parameters())
        optimiser.step()
        made = x.new_zeros(1), torch.full_like(x, 1), torch.rand_like(x), x.new_tensor([1]), x.normal_()
        moments = [state["exp_avg"] for state in optimiser.state.values()]
        assert where(output, *made, *moments, *model.state_dict().values()) == {device}


def case_checkpoints_keep_devices():
    file = io.BytesIO()
    torch.save([torch.ones(1), torch.ones(1, device="cuda:1")], file)
    for location, wanted in ((None, ["cpu", "cuda:1"]), ("cpu", ["cpu"] * 2), ("cuda", ["cuda:0"] * 2)):
        file.seek(0)
        assert [str(each.device) for each in torch.load(file, map_location=location)] == wanted
    leaf = torch.ones(1, device="cuda:1", requires_grad=True)
    copies = copy.deepcopy(leaf), pickle.loads(pickle.dumps(leaf)), copy.deepcopy(nn.Parameter(leaf))
    assert where(*copies) == {"cuda:1"}


def case_other_names_of_the_accelerator():
    import torch_npu
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    assert torch.npu.is_available() and torch.xpu.is_available() and torch_npu.npu.device_count() == 2
    torch.npu.set_device(1)
    x, layer = torch.ones(2).npu(), nn.Linear(2, 2).npu()
    assert where(x, layer(x)) == {"npu:1"} and x.is_npu and x.device == torch.device("npu", 1)
    with torch.npu.amp.autocast():
        assert layer(x).dtype == torch.float16
    torch.xpu.set_device(0)
    torch.xpu.synchronize()
    assert where(torch.zeros(1, device="xpu"), x.xpu()) == {"xpu:0"} and x.is_xpu
    assert where(x.to("cuda")) == {"cuda:0"}


def case_counted_indexing_and_sampling_do_not_wait():
    x, index = sample(4, 5).cuda(), torch.tensor([-1, 2]).cuda()

    def write():
        x.clone()[index, index] = 1

    calls = [lambda: x[index], lambda: x[index, index], lambda: x[:, [1, 2]], write]
    calls += [lambda: torch.multinomial(x.abs(), 1), lambda: torch.multinomial(x.abs(), 3, True)]
    calls += [lambda: x.gather(1, index.abs()[None]), lambda: F.one_hot(index.abs(), 3)]
    assert not any(counts := [waits(call) for call in calls]), counts
    assert raises(lambda: x[index, index + 3]) == raises(lambda: x[index - 4]) == "IndexError"
    assert raises(lambda: torch.multinomial(-x.abs(), 1)) == "RuntimeError"


def attention_calls():
    q, k, v = sample(2, 4, 5, 8), sample(2, 4, 6, 8, seed=1), sample(2, 4, 6, 8, seed=2)
    mask = sample(5, 6, seed=3) > -0.5
    mask[1] = False
    sdpa = F.scaled_dot_product_attention
    return [
        (sdpa, q, k, v),
        (lambda a, b, c: sdpa(a, b, c, is_causal=True), k, v, k),
        (lambda a, b, c: sdpa(a, b, c, is_causal=True, scale=0.2), q, k, v),
        (lambda a, b, c: sdpa(a, b, c, mask.to(a.device)), q, k, v),
        (lambda a, b, c: sdpa(a, b, c, sample(2, 1, 1, 6).to(a)), q, k, v),
        (lambda a, b, c: sdpa(a, b, c, enable_gqa=True), q, k[:, :2], v[:, :2]),
        (lambda a, b, c: sdpa(a, b, c, sample(4, 5, 6).to(a)), q[0], k[0], v[0]),
    ]


def attention_layers():
    def attend(x):
        return filled(nn.MultiheadAttention(16, 2)).to(x)(x, x, x, need_weights=False)[0]

    def encode(x):
        padding = torch.tensor([[False, False, True]] * 2, device=x.device)
        return filled(nn.TransformerEncoderLayer(16, 2, 8, 0.0)).to(x)(x, src_key_padding_mask=padding)

    return [(attend, sample(3, 2, 16)), (encode, sample(3, 2, 16))]


def kernel_calls(kernel, function, *inputs):
    """How often a fused kernel ran for a call, which must give what the CPU gives."""
    found = []
    calls = increase(lambda: found.extend(results(function, "cuda:1", *inputs)), "calls", kernel)
    assert_close(found, results(function, "cpu", *inputs))
    assert where(*found) == {"cuda:1"}
    return calls


def case_attention_gives_the_cpus_values():
    for function, *inputs in attention_calls():
        for dtype, tolerance in ((torch.float32, 1e-4), (torch.float16, 2e-2)):
            found = results(function, "cuda", *inputs, dtype=dtype)
            assert_close(found, results(function, "cpu", *inputs), tolerance)
            assert {each.dtype for each in found} == {dtype}


def case_counted_fused_kernels():
    sdpa, q = F.scaled_dot_product_attention, sample(2, 4, 5, 8)
    norms = [(lambda x, w: F.rms_norm(x, [8], w), q, sample(8)), (lambda x: F.rms_norm(x, [5, 8]), q)]
    inexact = [
        (sdpa, q, q, q, sample(5, 5)),  # a mask with a gradient
        (sdpa, q[..., :5], q[..., :5], q[..., :5]),
        (sdpa, q, q[:1], q[:1]),
    ]
    return {
        "attention": [kernel_calls(b"flash_attn", *call) for call in attention_calls() + attention_layers()],
        "rms_norm": [kernel_calls(b"rms_norm", *call) for call in norms],
        "inexact": [kernel_calls(b"flash_attn", *call) for call in inexact],
        "on the cpu": [increase(lambda: sdpa(q, q, q), "calls", b"flash_attn")],
    }


def case_counted_loss_scaling_waits_once():
    model = filled(nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1))).cuda()
    optimiser, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler(init_scale=8.0)
    x = sample(3, 4).cuda()

    def step(factor=1.0):
        optimiser.zero_grad()
        with torch.autocast("cuda"):
            loss = model(x).sum() * factor
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        scaler.step(optimiser)
        scaler.update()

    assert waits(step) == 1 and model[2].bias.grad.tolist() == [3]
    before = model[2].bias.tolist()
    step(1e9)
    assert model[2].bias.tolist() == before and scaler.get_scale() == 4


def case_initialisers_leave_weights_where_they_are():
    layer = nn.Linear(2, 2).to("cuda:1")
    nn.init.ones_(layer.weight)
    nn.init.zeros_(layer.bias)
    nn.init.constant_(layer.bias, 2)
    assert where(layer.weight, layer.bias) == {"cuda:1"}
