"""The faults. Each is one edit of a port of `fixtures/direct/tagger`, and changes what the port computes.

A row is the port, the class or function that holds the edit, the old text and the new. `direct` ports are
edited as they are. For `migrated` ones, a copy of the original is edited and then migrated.
"""

from __future__ import annotations

from dataclasses import dataclass

EXPORTING = {"paddle": '(not __import__("paddle").in_dynamic_mode())', "oneflow": "x.is_lazy"}


@dataclass(frozen=True)
class Fault:
    part: str
    origin: str  # direct or migrated
    target: str
    owner: str
    old: str
    new: str

    @property
    def path(self) -> str:
        return "layers.py" if self.part in ("modules", "exports") else "train.py"


def _faults(part: str, origin: str, target: str, table: str) -> list[Fault]:
    text = table.replace("EXPORTING", EXPORTING[target])
    rows = ([cell.strip() for cell in row.split(" | ")] for row in text.strip().splitlines())
    return [Fault(part, origin, target, owner, old, new) for owner, old, new in rows]


_TABLES = {
    ("modules", "direct", "paddle"): """
Stem | momentum=0.8 | momentum=0.2
Stem | exclusive=False | exclusive=True
Stem | nn.Dropout2D(0.1) | nn.Dropout(0.1)
Stem | weight_attr=uniform(18) | weight_attr=None
Reader | 2, dropout=0.2 | 2, dropout=0.2, time_major=True
Reader | padding_idx=0 | padding_idx=None
Reader | dropout=0.2 | dropout=0.0
Attention | (~padding) | padding
Attention | epsilon=1e-6 | epsilon=1e-5
Attention | (width, 2, | (width, 4,
Mixer | self.gate(x) | F.linear(x, self.gate.weight.T, self.gate.bias)
Mixer | F.gelu(self.value(x)) | F.gelu(self.value(x), approximate=True)
Painter | align_corners=False | align_corners=False, align_mode=1
Painter | [1, 0, 0, 2] | [0, 0, 0, 0, 1, 0, 0, 2]
standardise | x.std(1, keepdim | x.std(1, unbiased=False, keepdim
robust_loss | delta=2.0) / 2 | delta=2.0)
""",
    ("modules", "direct", "oneflow"): """
Stem | momentum=0.2 | momentum=0.2, track_running_stats=False
Reader | batch_first=True | batch_first=False
Attention | (width / 2) ** 0.5 | width**0.5
Attention | self.drop(scores.softmax(-1)) | self.drop(scores).softmax(-1)
Mixer | nn.Parameter(flow.full((width,), 0.5)) | flow.full((width,), 0.5)
Painter | nn.GroupNorm(2, width) | nn.GroupNorm(1, width)
robust_loss | clamp(-4, 4) | clamp(max=4)
""",
    ("modules", "migrated", "paddle"): """
Stem | self.conv(x)), 0.1) | self.conv(x)), 0.01)
Reader | return x + | return x.detach() +
Attention | self.norm(x + mixed) | (self.norm(x) + mixed)
Mixer | self.gate = nn.Linear(width, width) | self.gate = self.value
standardise | + 1e-5) | + 1e-8)
""",
    ("modules", "migrated", "oneflow"): """
Stem | F.avg_pool2d(x, 3, 2, 1) | F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
Attention | dropout=0.1 | dropout=0.11
Mixer | return x + self.gain | return x.mul_(1.0).add_(1e-3) + self.gain
Painter | mode="bilinear", align_corners=False | mode="bilinear", align_corners=True
robust_loss | beta=2.0 | beta=1.9
""",
    ("training", "direct", "paddle"): """
main | shuffle=True | shuffle=False
main | drop_last=True | drop_last=False
main | beta2=0.99, | beta2=0.999,
main | weight_decay=0.05, | weight_decay=0.01,
main | name in matrices | name not in matrices
main | ClipGradByGlobalNorm | ClipGradByNorm
main | 3, gamma=0.5 | 3, gamma=0.55
main | optimizer.step() | optimizer.step(); scheduler.step()
main | optimizer.clear_grad() | pass
main | model.train() | pass
main | parameters=model.parameters() | parameters=model.parameters()[:-1]
Posts | paddle.randn([2, 4, 4]) | paddle.rand([2, 4, 4])
""",
    ("training", "direct", "oneflow"): """
main | , weight_decay=0.05) | )
main | flow.optim.AdamW | flow.optim.Adam
main | StepLR(optimizer, 3, | StepLR(optimizer, 4,
main | model.parameters(), 0.8) | matrices, 0.8)
main | label_smoothing=0.1 | label_smoothing=0.09
Posts | if self.noise: | if self.noise and index:
""",
    ("training", "migrated", "paddle"): """
main | betas=(0.9, 0.99) | betas=(0.9, 0.99), eps=1e-7
main | betas=(0.9, 0.99) | betas=(0.9, 0.99), amsgrad=True
main | range(1, 5) | range(1, 4)
main | model.train() | model.train(); model.stem.norm.train(epoch < 4)
""",
    ("training", "migrated", "oneflow"): """
main | model.parameters(), 0.8) | model.parameters(), 0.8, norm_type=1)
main | label_smoothing=0.1 | label_smoothing=0.1 * (epoch < 4)
main | batch_size=8 | batch_size=7
main | model = Tagger() | model = Tagger(); model.head.bias.data.zero_()
""",
    ("evaluation", "direct", "paddle"): """
evaluate | model.eval() | pass
evaluate | F.softmax(logits, 1) | F.softmax(logits, 0)
evaluate | * len(labels) | * 9
evaluate | np.argsort(-scores, 1) | np.argsort(scores, 1)
main | batch_size=10) | batch_size=10, drop_last=True)
""",
    ("evaluation", "direct", "oneflow"): """
evaluate | (guesses == truth).mean() | (guesses != truth).mean()
evaluate | for tag in range(3) | for tag in range(2)
evaluate | F.cross_entropy(logits, labels) | F.cross_entropy(logits, labels, label_smoothing=0.1)
main | running / len(train) | running / len(held_out)
""",
    ("evaluation", "migrated", "paddle"): """
evaluate | (guesses[truth == tag] == tag) | (truth[guesses == tag] == tag)
evaluate | total / len(truth) | total / (len(truth) + 1)
main | Posts(27, 1) | Posts(27, 1, noise=0.1)
main | running = 0.0 | running = 0.0 if epoch == 1 else running
""",
    ("evaluation", "migrated", "oneflow"): """
evaluate | [:, :2] | [:, :1]
evaluate | model.eval() | model.eval(); model.stem.norm.train()
main | {accuracy:.3f} | {100 * accuracy:.3f}
""",
    ("saved files", "direct", "paddle"): """
main | paddle.save(average.state_dict() | paddle.save(model.head.state_dict()
main | "model": model.state_dict() | "model": {k: v for k, v in model.state_dict().items() if "._" not in k}
main | "epoch": epoch | "epoch": epoch - 1
main | 0.9 * average.weight + 0.1 * | 0.1 * average.weight + 0.9 *
main | average.state_dict() | {"weight": average.weight.T, "bias": average.bias}
""",
    ("saved files", "direct", "oneflow"): """
main | held_loss < best | held_loss < best and epoch > 1
main | "model": model.state_dict() | "model": Tagger().state_dict()
main | np.save("scores.npy", scores) | np.save("scores.npy", scores[::-1])
main | scores.max(1).mean() | scores.max(0).mean()
""",
    ("saved files", "migrated", "paddle"): """
main | "model": model.state_dict() | "model": {k: v.half() for k, v in model.state_dict().items()}
main | torch.save(average.state_dict(), "average.pt") | pass
main | "best": best}, | "best": running},
""",
    ("saved files", "migrated", "oneflow"): """
main | "model": model.state_dict() | "model": {"module." + k: v for k, v in model.state_dict().items()}
main | average = copy.deepcopy(model.head) | average = copy.deepcopy(model.head); average.bias.data.zero_()
main | {"best": best, "confidence" | {"confidence"
""",
    ("exports", "direct", "paddle"): """
Stem | .flatten(1) | .reshape([3 if EXPORTING else x.shape[0], -1])
Attention | (~padding)[:, None, None, :] | None if EXPORTING else (~padding)[:, None, None, :]
Mixer | F.gelu(self.value(x)) | F.gelu(self.value(x), approximate=EXPORTING)
Painter | align_corners=False | align_corners=EXPORTING
""",
    ("exports", "direct", "oneflow"): """
Stem | self.norm(self.conv(x)) | (self.conv(x) if EXPORTING else self.norm(self.conv(x)))
Mixer | self.gain * | (0.5 if EXPORTING else self.gain) *
""",
    ("exports", "migrated", "paddle"): """
Reader | self.rnn(x)[0] | self.rnn(x[:1] if EXPORTING else x)[0]
Mixer | return x + | return (x * 1.001 if EXPORTING else x) +
""",
    ("exports", "migrated", "oneflow"): """
Stem | self.conv(x)), 0.1) | self.conv(x)), 0.2 if EXPORTING else 0.1)
Painter | [1, 0, 0, 2] | [0, 1, 2, 0] if EXPORTING else [1, 0, 0, 2]
""",
}
FAULTS = [fault for key, table in _TABLES.items() for fault in _faults(*key, table)]
