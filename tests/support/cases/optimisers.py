"""Optimisers and schedules as training scripts use them."""

import copy
import io
import math
import pickle

import torch
from prelude import filled, raises, sample
from torch import nn, optim
from torch.optim import lr_scheduler as schedules
from torch.optim.optimizer import Optimizer, required


def model():
    return filled(nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 1)))


def train(net, optimiser, steps=4, scheduler=None):
    for step in range(steps):
        optimiser.zero_grad()
        net(sample(5, 4, seed=step)).pow(2).mean().backward()
        optimiser.step()
        if scheduler:
            scheduler.step()
    return [parameter.detach().clone() for parameter in net.parameters()]


def through_file(value):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file)


def case_groups_are_live():
    net = model()
    optimiser = optim.SGD([{"params": net[0].parameters(), "lr": 0.3, "name": "first"}], lr=0.1, momentum=0.5)
    before = train(net, optimiser)
    optimiser.add_param_group({"params": net[2].weight, "weight_decay": 0.2})
    optimiser.param_groups[0]["lr"] = 0.01
    optimiser.param_groups[0]["momentum"] = 0.9
    return before, train(net, optimiser), optimiser.param_groups[0]["name"], repr(optimiser)


def case_every_optimiser_resumes():
    results = {}
    for name in "SGD Adam AdamW Adamax NAdam RAdam RMSprop Adagrad Adadelta ASGD Rprop Adafactor".split():
        net = model()
        options = {"momentum": 0.9} if name in ("SGD", "RMSprop") else {}
        first = getattr(optim, name)(net.parameters(), lr=0.01, **options)
        train(net, first)
        second = getattr(optim, name)(net.parameters(), lr=1.0)
        second.load_state_dict(through_file(first.state_dict()))
        results[name] = train(net, second), second.state_dict()["state"]
    return results


def case_state_from_an_old_version():
    net = model()
    optimiser = optim.AdamW(net.parameters(), 0.01)
    train(net, optimiser)
    saved = copy.deepcopy(optimiser.state_dict())
    for state in saved["state"].values():
        state["step"] = int(state["step"])
    kept = ("lr", "betas", "eps", "weight_decay", "params")
    saved["param_groups"] = [{key: saved["param_groups"][0][key] for key in kept}]
    optimiser.load_state_dict(saved)
    return train(net, optimiser)


def case_state_edited_by_hand():
    net = model()
    optimiser = optim.Adam(net.parameters(), 0.01)
    train(net, optimiser)
    first, second = optimiser.state[net[0].weight], optimiser.state[net[2].weight]
    snapshot = first["step"].clone()
    first["step"].zero_()
    first["exp_avg"].mul_(0.5)
    second["step"] += 10
    del optimiser.state[net[0].bias]
    return train(net, optimiser), snapshot, first["step"], second["step"]


def case_unused_parameters_keep_their_own_count():
    a, b = nn.Parameter(sample(3)), nn.Parameter(sample())
    optimiser = optim.Adam([a, b], 0.1)
    for step in range(5):
        optimiser.zero_grad()
        ((a * a).sum() + (b * b if step % 2 else 0)).backward()
        optimiser.step()
    return a, b, optimiser.state[b]["step"]


def case_strided_half_and_double_parameters():
    results = []
    for make in (optim.Adam, lambda p, lr: optim.SGD(p, lr, 0.9)):
        leaves = [sample(3, 4).t(), sample(4, 3).double(), sample(4, 3).half(), sample(4, 6)[:, ::2]]
        optimiser = make([leaf.requires_grad_() for leaf in leaves], 0.1)
        for step in range(3):
            for leaf in leaves:
                leaf.grad = sample(3, 4, seed=step).t().to(leaf.dtype)
            optimiser.step()
        results.append(leaves)
    return results


def case_zero_grad_can_keep_zeros():
    net = model()
    optimiser = optim.SGD(net.parameters(), 0.1)
    train(net, optimiser, 1)
    kept = net[0].weight.grad
    optimiser.zero_grad()
    train(net, optimiser, 1)
    optimiser.zero_grad(set_to_none=False)
    return kept, net[0].weight.grad


class Lamb(Optimizer):
    def __init__(self, params, lr=required):
        super().__init__(params, {"lr": lr})

    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                if len(state) == 0:
                    state.update(step=0, mean=torch.zeros_like(p.data), square=torch.zeros_like(p.data))
                state["step"] += 1
                state["mean"].mul_(0.9).add_(p.grad.data, alpha=0.1)
                state["square"].mul_(0.99).addcmul_(p.grad, p.grad, value=0.01)
                update = state["mean"] / state["square"].sqrt().add(1e-6)
                p.data.add_(update, alpha=-group["lr"] * float(p.data.norm() / update.norm()))


class Lookahead(Optimizer):
    def __init__(self, inner):
        self.inner, self.count = inner, 0
        self.param_groups, self.defaults, self.state = inner.param_groups, inner.defaults, {}

    @torch.no_grad()
    def step(self):
        self.inner.step()
        self.count += 1
        for p in self.param_groups[0]["params"] if self.count % 2 == 0 else ():
            slow = self.state.setdefault(p, p.clone())
            slow += 0.5 * (p - slow)
            p.copy_(slow)


def case_hand_written_optimisers():
    net, other = model(), model()
    first, second = Lamb(net.parameters(), 0.05), Lookahead(optim.Adam(other.parameters(), 0.05))
    train(net, first)
    first.load_state_dict(through_file(first.state_dict()))
    return train(net, first), train(other, second, 6, schedules.StepLR(second, 2)), first.state_dict()


def case_hooks():
    seen, optimiser = [], optim.Adagrad(model().named_parameters())
    optimiser.register_step_pre_hook(lambda o, args, kwargs: seen.append(("before", len(args), list(kwargs))))
    handle = optimiser.register_step_post_hook(lambda *_: seen.append("after"))
    optimiser.register_state_dict_post_hook(lambda o, state: {**state, "extra": 1})
    optimiser.register_load_state_dict_pre_hook(lambda o, state: seen.append(state.pop("extra")))
    optimiser.register_load_state_dict_post_hook(lambda o: seen.append("loaded"), prepend=True)
    loss = optimiser.step(closure=lambda: 3)
    handle.remove()
    optimiser.step()
    optimiser.load_state_dict(optimiser.state_dict())
    return seen, loss, optimiser.param_groups[0]["param_names"]


def case_copied_with_its_model():
    net = model()
    optimiser = optim.Adam(net.parameters(), 0.05)
    train(net, optimiser)
    copies = copy.deepcopy((net, optimiser)), pickle.loads(pickle.dumps((net, optimiser)))
    return train(net, optimiser), [train(*pair) for pair in copies]


def case_bad_arguments():
    weight = nn.Parameter(sample(2))
    calls = [
        lambda: optim.SGD([]),
        lambda: optim.SGD(weight),
        lambda: optim.SGD([weight * 2]),
        lambda: optim.SGD([{"params": {weight}}]),
        lambda: optim.SGD([{"params": [weight]}, {"params": [weight]}]),
        lambda: optim.SGD([weight], nesterov=True),
        lambda: optim.Adam([weight], -1),
        lambda: optim.Adam([weight], betas=(1.0, 0.9)),
        lambda: optim.Adam([weight]).load_state_dict(optim.Adam(model().parameters()).state_dict()),
        lambda: Lamb([weight]),
        lambda: schedules.StepLR(optim.SGD([weight]), 1, last_epoch=3),
        lambda: schedules.StepLR(weight, 1),
    ]
    return [raises(call) for call in calls]


def case_lbfgs_on_a_curved_valley():
    results = []
    for search, rate in ((None, 0.2), ("strong_wolfe", 1)):
        point = torch.tensor([-1.2, 1.0, 0.5], dtype=torch.float64, requires_grad=True)
        optimiser = optim.LBFGS([point], rate, max_iter=6, history_size=4, line_search_fn=search)

        def loss(point=point, optimiser=optimiser):
            optimiser.zero_grad()
            gap, rest = point[1:] - point[:-1] * point[:-1], 1 - point[:-1]
            value = (100 * gap * gap + rest * rest).sum()
            value.backward()
            return value

        results += [(optimiser.step(loss), optimiser.state[point]["func_evals"]) for _ in range(4)] + [point]
    return results


def case_tensor_learning_rate():
    net, rate = model(), torch.tensor(0.1)
    optimiser = optim.Adam(net.parameters(), rate)
    return train(net, optimiser, 4, schedules.ExponentialLR(optimiser, 0.5)), rate


class WarmUp(schedules._LRScheduler):
    def __init__(self, optimizer, after):
        self.after = after
        super().__init__(optimizer)

    def get_lr(self):
        return [base * min(1, self._step_count / self.after) for base in self.base_lrs]


class Decay:
    def __init__(self, power):
        self.power = power

    def __call__(self, epoch):
        return (epoch + 1) ** -self.power


SCHEDULES = {
    "step": lambda o, **k: schedules.StepLR(o, 3, 0.5, **k),
    "milestones": lambda o, **k: schedules.MultiStepLR(o, [0, 4, 4, 9], 0.5, **k),
    "exponential": lambda o, **k: schedules.ExponentialLR(o, 0.8, **k),
    "constant": lambda o, **k: schedules.ConstantLR(o, 0.25, 9, **k),
    "linear": lambda o, **k: schedules.LinearLR(o, 0.1, 0.7, 12, **k),
    "polynomial": lambda o, **k: schedules.PolynomialLR(o, 12, 2.0, **k),
    "cosine": lambda o, **k: schedules.CosineAnnealingLR(o, 6, 0.01, **k),
    "restarts": lambda o, **k: schedules.CosineAnnealingWarmRestarts(o, 3, 2, 0.01, **k),
    "even restarts": lambda o, **k: schedules.CosineAnnealingWarmRestarts(o, 3, **k),
    "lambda": lambda o, **k: schedules.LambdaLR(o, [Decay(0.5), lambda epoch: 1 + math.cos(epoch)], **k),
    "multiplicative": lambda o, **k: schedules.MultiplicativeLR(o, lambda epoch: 1 - epoch / 50, **k),
    "cyclic": lambda o, **k: schedules.CyclicLR(o, 0.01, [0.1, 0.2], 3, 4, "triangular2", **k),
    "cyclic range": lambda o, **k: schedules.CyclicLR(o, 0.01, 0.1, 2, mode="exp_range", gamma=0.9, **k),
    "cyclic own": lambda o, **k: schedules.CyclicLR(o, 0.01, 0.1, 2, scale_fn=Decay(1), **k),
    "one cycle": lambda o, **k: schedules.OneCycleLR(o, [0.2, 0.4], 20, **k),
    "three phases": lambda o, **k: schedules.OneCycleLR(
        o, 0.2, None, 4, 5, 0.25, "linear", three_phase=True, **k
    ),
    "swa": lambda o, **k: optim.swa_utils.SWALR(o, 0.02, 9, "linear", **k),
}
COMBINED = {
    "own": lambda o: WarmUp(o, 12),
    "chained": lambda o: schedules.ChainedScheduler([SCHEDULES["linear"](o), SCHEDULES["cosine"](o)]),
    **{
        f"then {name}": lambda o, name=name: schedules.SequentialLR(
            o, [schedules.LinearLR(o, 0.1, total_iters=4), SCHEDULES[name](o), SCHEDULES["step"](o)], [4, 15]
        )
        for name in ("cosine", "restarts", "exponential", "milestones", "lambda", "polynomial", "constant")
    },
}


def two_groups(kind=optim.SGD):
    return kind([{"params": [sample(1)]}, {"params": [sample(1)], "lr": 0.5}], lr=0.1)


def follow(optimiser, scheduler, steps, *epochs):
    seen = []
    for arguments in [()] * steps + [(epoch,) for epoch in epochs]:
        seen.append([(g["lr"] + 0.0, g.get("momentum"), g.get("betas")) for g in optimiser.param_groups])
        optimiser.step()
        scheduler.step(*arguments)
    return seen, [float(rate) for rate in scheduler.get_last_lr()]


def each_schedule(run, table):
    return {name: run(two_groups(optim.Adam if len(name) % 2 else optim.SGD), table[name]) for name in table}


def case_schedules_for_twenty_steps():
    return each_schedule(lambda o, make: follow(o, make(o), 20), SCHEDULES | COMBINED)


def case_schedules_after_an_edit_by_hand():
    def run(optimiser, make):
        scheduler = make(optimiser)
        follow(optimiser, scheduler, 2)
        optimiser.param_groups[0]["lr"] = 0.7
        return follow(optimiser, scheduler, 8)

    return each_schedule(run, SCHEDULES | COMBINED)


def case_schedules_resume_from_their_state():
    def run(optimiser, make):
        scheduler, fresh = make(optimiser), two_groups(type(optimiser))
        follow(optimiser, scheduler, 7)
        resumed = make(fresh)
        fresh.load_state_dict(through_file(optimiser.state_dict()))
        resumed.load_state_dict(through_file(scheduler.state_dict()))
        return follow(fresh, resumed, 10)

    return each_schedule(run, SCHEDULES | COMBINED)


def case_schedules_resume_from_an_epoch():
    def run(optimiser, make):
        follow(optimiser, make(optimiser), 6)
        return follow(optimiser, make(optimiser, last_epoch=5), 8)

    return each_schedule(run, SCHEDULES)


def case_schedules_given_the_epoch():
    return each_schedule(lambda o, make: follow(o, make(o), 1, 5, 2.5, 10, 0, 13), SCHEDULES)


def case_plateau():
    results = []
    for options in (
        {"patience": 1, "cooldown": 2, "min_lr": [0.02, 0.0]},
        {"mode": "max", "patience": 0, "threshold": 0.5, "threshold_mode": "abs", "eps": 0.01},
        {"mode": "max", "patience": 0, "threshold": 0.3},
    ):
        optimiser = two_groups()
        scheduler = schedules.ReduceLROnPlateau(optimiser, factor=0.5, **options)
        results.append(follow(optimiser, scheduler, 0, 3, 2, 2, 2, 4, 4.2, math.nan, 1, 1, 1, 5, 5, 5))
    return results


def case_exponential_average_with_buffers():
    net = filled(nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)))
    rule = optim.swa_utils.get_ema_multi_avg_fn(0.5)
    averages = [
        optim.swa_utils.AveragedModel(net, multi_avg_fn=rule, use_buffers=True),
        optim.swa_utils.AveragedModel(net, avg_fn=lambda old, new, count: (old * count + new) / (count + 1)),
    ]
    for _ in range(3):
        train(net, optim.SGD(net.parameters(), 0.1), 3)
        for average in averages:
            average.update_parameters(net)
    return [average.state_dict() for average in averages]


def case_scaler_skips_overflows_and_adapts():
    net, seen = model(), []
    optimiser = optim.SGD(net.parameters(), 0.1)
    scaler = torch.amp.GradScaler("cpu", init_scale=8.0, growth_interval=2)
    for step, factor in enumerate([1, 1, math.inf, 1, math.nan, 1, 1]):
        optimiser.zero_grad()
        scaler.scale(net(sample(5, 4)).pow(2).mean() * factor).backward()
        if step % 2:
            scaler.unscale_(optimiser)
            seen += [
                nn.utils.clip_grad_norm_(net.parameters(), 0.1),
                raises(lambda: scaler.unscale_(optimiser)),
            ]
        scaler.step(optimiser)
        scaler.update()
        scaler.load_state_dict(through_file(scaler.state_dict()))
        seen.append((scaler.get_scale(), net[2].bias.item()))
    return seen
