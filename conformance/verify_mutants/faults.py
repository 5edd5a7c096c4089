"""The faults. Each changes behaviour, and is an edit of one line of a fixture.

A row is the class or function that holds the line, the kind of fault, the old text and the new.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    fixture: str
    path: str
    owner: str
    kind: str
    old: str
    new: str


def _faults(fixture: str, path: str, table: str) -> list[Fault]:
    rows = ([cell.strip() for cell in row.split(" | ")] for row in table.strip().splitlines())
    return [Fault(fixture, path, *row) for row in rows]


IN_MODULES = _faults(
    "research",
    "blocks.py",
    """
RMSNorm | epsilon | eps=1e-6 | eps=1e-5
RMSNorm | epsilon | eps=1e-6 | eps=1e-8
RMSNorm | epsilon | torch.rsqrt(square + self.eps) | (square.sqrt() + self.eps).reciprocal()
RMSNorm | axis | mean(-1, | mean(-2,
RMSNorm | gradient | rsqrt(square + | rsqrt(square.detach() +
RMSNorm | gradient | * self.gain | * self.gain.detach()
RMSNorm | initial | torch.ones(dim) | torch.ones(dim) * 0.99
RMSNorm | dtype | * self.gain | * self.gain.double()
RMSNorm | in-place | x.pow(2) | x.mul_(-1).pow(2)
SelfAttention | axis | scores, dim=-1 | scores, dim=-2
SelfAttention | scale | sqrt(k.size(-1)) | sqrt(c)
SelfAttention | mask | ~mask[ | mask[
SelfAttention | mask | mask[:, None, None, :] | mask[:, None, :, None]
SelfAttention | mask | -1e9 | -9.0
SelfAttention | dropout | config.attn_pdrop | config.attn_pdrop + 0.01
SelfAttention | dropout | self.drop(F.softmax(scores, dim=-1)) | F.softmax(scores, dim=-1)
SelfAttention | gradient | q @ k.transpose | q @ k.detach().transpose
SelfAttention | axis | (weights @ v).transpose(1, 2) | (weights @ v)
SelfAttention | order | q, k, v = | k, q, v =
SelfAttention | initial | 3 * config.n_embd) | 3 * config.n_embd); self.qkv.bias.data.zero_()
Positions | constant | 10000.0 | 9000.0
Positions | order | angles.sin(), angles.cos() | angles.cos(), angles.sin()
Positions | offset | torch.arange(max_len) | torch.arange(1, max_len + 1)
Positions | offset | [: x.size(1)] | [1 : x.size(1) + 1]
Positions | in-place | x + self.table[: x.size(1)] | x.add_(self.table[: x.size(1)])
Positions | dtype | dim=1)) | dim=1).double())
Positions | dtype | dim=1)) | dim=1).half().float())
Tagger | gradient | , padding_idx=0 | , padding_idx=None
Tagger | axis | batch_first=True | batch_first=False
Tagger | dropout | dropout=0.2 | dropout=0.25
Tagger | initial | std=0.02 | std=0.021
Tagger | initial | normal_(self.head.weight, std=0.02) | uniform_(self.head.weight, -0.035, 0.035)
Tagger | initial | nn.init.normal_(self.head.weight, std=0.02) | pass
Tagger | axis | dim=-1 | dim=1
Tagger | gradient | self.embed(words) | self.embed(words).detach()
Bottleneck | epsilon | eps=1e-3 | eps=1e-5
Bottleneck | momentum | momentum=0.05 | momentum=0.95
Bottleneck | momentum | momentum=0.05 | momentum=0.051
Bottleneck | initial | "fan_out" | "fan_in"
Bottleneck | initial | torch.zeros(()) | torch.zeros(()) + 1e-4
Bottleneck | constant | 0.2) | 0.19)
Bottleneck | dropout | 0.3, self.training | 0.31, self.training
Bottleneck | dropout | 0.3, self.training | 0.3, True
Bottleneck | dropout | F.dropout2d | F.dropout
Bottleneck | gradient | self.skip(x) | self.skip(x.detach())
Bottleneck | padding | bias=False | bias=False, padding_mode="reflect"
Pyramid | resize | align_corners=False | align_corners=True
Pyramid | resize | mode="bilinear", align_corners=False | mode="nearest"
Pyramid | gradient | + coarse | + coarse.detach()
Pyramid | structure | return maps | return maps[::-1]
Digits | constant | F.gelu(self.conv(x)) | F.gelu(self.conv(x), approximate="tanh")
Digits | axis | x.view(x.size(0), -1) | x.transpose(2, 3).reshape(x.size(0), -1)
Digits | pooling | F.max_pool2d | F.avg_pool2d
Digits | initial | 12 * 12, 10) | 12 * 12, 10); nn.init.xavier_uniform_(self.fc.weight)
Digits | gradient | nn.Conv2d(1, 4, 5) | nn.Conv2d(1, 4, 5).requires_grad_(False)
GraphLayer | initial | sqrt(out_features) | sqrt(in_features)
GraphLayer | initial | uniform_(-bound, bound) | uniform_(0, bound)
GraphLayer | axis | adj.sum(1, | adj.sum(0,
GraphLayer | gradient | adj / degree | adj / degree.detach()
GraphLayer | epsilon | adj / degree | adj / (degree + 1e-3)
GraphLayer | in-place | adj / degree | adj.div_(degree)
Quantiser | momentum | decay=0.9 | decay=0.99
Quantiser | momentum | alpha=1 - self.decay | alpha=self.decay
Quantiser | initial | * 0.5) | * 0.55)
Quantiser | gradient | codes, z.detach() | codes, z
Quantiser | gradient | z + (codes - z).detach() | codes
Quantiser | constant | 0.25 * | 0.26 *
Quantiser | in-place | self.usage.mul_(self.decay) | self.usage.mul(self.decay)
Quantiser | mode | if self.training: | if True:
Quantiser | constant | .pow(2).sum(-1) | .abs().sum(-1)
DropPath | dropout | bernoulli_(0.8) | bernoulli_(0.79)
DropPath | dropout | x * keep | x * keep / 0.8
DropPath | mode | if not self.training: | if False:
DropPath | dropout | [x.shape[0]] + [1] * (x.dim() - 1) | x.shape
FocalLoss | constant | gamma=2.0 | gamma=2.1
FocalLoss | gradient | torch.exp(-each) | torch.exp(-each.detach())
FocalLoss | reduction | each.sum() | each.mean()
FocalLoss | constant | reduction="none" | reduction="none", label_smoothing=0.01
FocalLoss | dtype | each.mean() | each.double().mean()
sample_latent | constant | 0.5 * logvar | 0.499 * logvar
sample_latent | constant | clamp(-10, 10) | clamp(-10, 12)
sample_latent | draw | randn_like | rand_like
sample_latent | gradient | mu + std * | mu + std.detach() *
mixup | draw | randint(1, 5, | randint(1, 6,
mixup | draw | labels[order] | labels[torch.randperm(images.size(0))]
mixup | axis | roll(shift, -1) | roll(shift, -2)
mixup | constant | 0.7 * | 0.701 *
standardise | epsilon | 1e-5 | 1e-6
standardise | constant | x.std(dim=-1, | x.std(dim=-1, unbiased=False,
standardise | axis | x.mean(dim=-1 | x.mean(dim=0
standardise | in-place | x - x.mean(dim=-1, keepdim=True) | x.sub_(x.mean(dim=-1, keepdim=True))
clip_ | in-place | x.clamp_(-limit, limit) | x = x.clamp(-limit, limit)
clip_ | constant | limit=1.5 | limit=1.51
clip_ | exception | raise ValueError( | print(
length_mask | offset | < lengths | <= lengths
length_mask | dtype | .float() | .long()
Encoder | gradient | return x + self.drop_path( | return x.detach() + self.drop_path(
Encoder | mask | self.norm(x), mask | self.norm(x), None
Encoder | order | x = self.positions(x) | self.positions(x)
Encoder | epsilon | RMSNorm(config.n_embd) | RMSNorm(config.n_embd, eps=1e-3)
Encoder | order | return x + self | return self.norm(x) + self
Encoder | dropout | DropPath() | nn.Dropout(0.2)
RMSNorm | precision | x.pow(2).mean | x.bfloat16().float().pow(2).mean
RMSNorm | clamp | square + self.eps | square.clamp(min=self.eps)
RMSNorm | registration | nn.Parameter(torch.ones(dim)) | torch.ones(dim)
SelfAttention | clamp | F.softmax(scores, | F.softmax(scores.clamp(max=20),
SelfAttention | layout | view(b, t, self.heads, -1).transpose(1, 2) | view(b, t, -1, self.heads).movedim(3, 1)
Positions | length | max_len=2000 | max_len=200
Positions | registration | dim=1)) | dim=1), persistent=False)
Tagger | renorm | padding_idx=0 | padding_idx=0, max_norm=5.0
Tagger | frequency | padding_idx=0 | padding_idx=0, scale_grad_by_freq=True
Tagger | tying | nn.init.normal_( | self.rnn.bias_hh_l1 = self.rnn.bias_hh_l0; nn.init.normal_(
Bottleneck | statistics | momentum=0.05 | momentum=0.05, track_running_stats=False
Bottleneck | statistics | momentum=0.05 | momentum=None
Bottleneck | option | 3, stride, 1, | 3, 1, 1,
Bottleneck | initial | mode="fan_out" | mode="fan_out", a=0.2
Pyramid | aliasing | return maps | return [feats.pop() is None or each for each in maps]
Digits | pooling | (x)), 2) | (x)), 3, 2, 1)
Digits | precision | self.fc(x.view(x.size(0), -1)) | self.fc(x.view(x.size(0), -1)).half().float()
GraphLayer | shape | torch.mm(h, self.weight)) | torch.mm(h, self.weight)).unsqueeze(0)
Quantiser | count | .float().sum(0) | .float().amax(0)
Quantiser | structure | .detach(), loss | .detach(), loss.view(1)
FocalLoss | ignored | reduction="none" | reduction="none", ignore_index=0
FocalLoss | boundary | gamma < 0 | gamma <= 0
sample_latent | tails | torch.randn_like(std) | torch.randn_like(std).clamp(-2, 2)
mixup | replacement | torch.randperm(images.size(0)) | torch.randint(len(images), (len(images),))
standardise | epsilon | x.std(dim=-1, keepdim=True) + 1e-5 | (x.var(dim=-1, keepdim=True) + 1e-10).sqrt()
clip_ | boundary | x.dim() > 3 | x.dim() > 4
""",
)

# Where the module that holds these shows the fault, its verdict counts, and has to point at the right one.
CHECKED_THROUGH = dict.fromkeys(("RMSNorm", "SelfAttention", "DropPath"), "Encoder")

IN_TRAINING = _faults(
    "classifier",
    "train.py",
    """
main | momentum | momentum=0.9 | momentum=0.91
main | momentum | nesterov=True | nesterov=False
main | schedule | T_max=100 | T_max=99
main | schedule | scheduler.step() | pass
main | gradient | optimizer.zero_grad() | pass
main | decay | weight_decay=5e-4 | weight_decay=4e-4
main | smoothing | label_smoothing=0.05 | label_smoothing=0.051
""",
) + _faults(
    "gpt",
    "train.py",
    """
learning_rate | schedule | (step + 1) / warmup | (step + 1) / (warmup + 1)
main | gradient | model.parameters(), 1.0 | model.parameters(), 0.1
get_batch | draw | len(data) - context, | len(data) - context - 1,
""",
)
