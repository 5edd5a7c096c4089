"""What sites become under `--native` where no run reached them, so that only the code tells anything."""

import pytest

from migrator.analysis.evidence import Evidence
from migrator.convert import convert
from migrator.model import Options


@pytest.mark.parametrize(
    ("target", "before", "after"),
    [
        ("paddle", "torch.zeros(2, device=0)", "paddle.zeros([2], device=compat.device_named(0))"),
        ("oneflow", "torch.zeros(2, device=0)", "flow.zeros(2, device=compat.device_named(0))"),
        ("paddle", "float(torch.ones(1))", 'device="cpu").item())'),
        ("paddle", "torch.ones(2).type_as(other=ps)", ", ps)"),
        ("paddle", "torch.optim.SGD(ps, lr=rate)", "SGD(parameters=ps, learning_rate=float(rate))"),
        ("paddle", "torch.optim.Adadelta(ps)", "Adadelta(parameters=ps, learning_rate=1.0, rho=0.9)"),
        ("oneflow", "torch.optim.AdamW(ps, fused=True)", "flow.optim.AdamW(ps, weight_decay=0.01)"),
        ("paddle", "torch.optim.Adam(ps), torch.optim.LBFGS(ps)", "compat.Adam(ps), compat.LBFGS(ps)"),
    ],
)
def test_spelling(target, before, after):
    sources = {"main.py": f"import torch\n\n\ndef f(ps, rate):\n    return {before}\n"}
    assert after in convert(sources, Options(target, evidence=Evidence())).files["main.py"].text


@pytest.mark.parametrize(
    ("function", "after"),
    [
        ("f(x, eps=1e-8): return x.clamp(min=eps)", "x.clip(min=eps)"),
        ("f(x, floor): return x.clamp(min=floor)", "compat.clamp(x, min=floor)"),
        ("f(x, floor=0.0): floor = x.mean(); return x.clamp(min=floor)", "compat.clamp(x, min=floor)"),
        (
            "f(x, dim): dim += x.extra; return torch.flip(x, [dim])",
            "dim += x.extra; return paddle.flip(x, [dim])",
        ),
        ("f(x: torch.Tensor): device = x.device; return torch.ones(2, device=device)", ".place; return"),
        ("f(x: torch.Tensor): device = x.device; return device.type", "compat.device_named("),
    ],
)
def test_what_a_function_tells_of_its_variables(function, after):
    sources = {"main.py": f"import torch\ndef {function}\n"}
    assert after in convert(sources, Options("paddle", evidence=Evidence())).files["main.py"].text


@pytest.mark.parametrize(
    ("target", "change"),
    [("paddle", "p.requires_grad = False"), ("paddle", "p.requires_grad_(False)"), ("oneflow", "p.data = x")],
)
def test_a_change_to_a_leaf_is_marked_only_between_the_passes(target, change):
    def findings(*lines):
        text = "import torch\n\n\ndef f(p, x):\n" + "".join(f"    {line}\n" for line in lines)
        return convert({"main.py": text}, Options(target, evidence=Evidence())).files["main.py"].findings

    assert [each.line for each in findings("loss = p @ x", change, "loss.backward()")] == [6]
    assert not findings(change, "loss = p @ x", "loss.backward()")


@pytest.mark.parametrize(
    ("lines", "is_checked"),
    [
        (["v = z[:, 1]", "z[0] = b", "return v"], True),
        (["u, v = 1, z.view(-1)", "z *= b", "return v + 1"], True),
        (["v = z[:, 1]", "z[0] = v", "return z"], False),
        (["v = z[:, 1]", "z = z + 1", "z[0] = b", "return v"], False),
        (["v = z[:, 1].clone()", "z[0] = b", "return v"], False),
        (["v = z.t()", "z *= b", "return z.view(v.shape)"], False),
        (["v = z[0]", "for _ in b:", "    print(v)", "    z *= b"], True),
        (["for i in b:", "    v = z[i]", "    print(v)", "    z *= b"], False),
        (["v = z[0]", "if b:", "    z *= b", "    return z", "return v"], False),
    ],
)
def test_a_write_is_checked_if_a_view_outlives_it(lines, is_checked):
    text = "import torch\ndef f(z: torch.Tensor, b):\n" + "".join(f"    {line}\n" for line in lines)
    port = convert({"a.py": text}, Options("paddle", evidence=Evidence())).files["a.py"].text
    assert ("view=True" in port or "checked_operand" in port) == is_checked


@pytest.mark.parametrize(
    ("code", "is_marked"),
    [
        ("x.retain_grad()", True),
        ("x[:8].register_hook(print)", True),
        ("copy.copy(x)", True),
        ("copy.deepcopy([x, x.view(1, 2)])", True),
        ("copy.deepcopy(torch.nn.Linear(2, 2))", False),
        ("copy.deepcopy({'rate': 1})", False),
    ],
)
def test_a_call_that_may_differ_without_patches_is_marked(code, is_marked):
    text = f"import copy, torch\nx = torch.ones(2)\n{code}\n"
    findings = convert({"main.py": text}, Options("paddle", evidence=Evidence())).files["main.py"].findings
    assert bool(findings) == is_marked
