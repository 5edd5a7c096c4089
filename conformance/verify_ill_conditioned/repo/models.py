"""Ten small models that amplify rounding. Each maps a batch of 16 features to a loss."""

import torch
import torch.nn as nn
import torch.nn.functional as F


def labels_of(x):
    return (x[:, 0] > x[:, 1]).long()


class DeepBatchNormMlp(nn.Module):
    """Without skips, the gradients of a stack of batch norms grow with its depth."""

    def __init__(self, depth=24):
        super().__init__()
        blocks = [nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.ReLU()) for _ in range(depth)]
        self.layers = nn.Sequential(*blocks, nn.Linear(16, 2))

    def forward(self, x):
        return F.cross_entropy(self.layers(x), labels_of(x))


class DeepBatchNormConv(nn.Module):
    def __init__(self, depth=16):
        super().__init__()
        self.stem = nn.Conv2d(1, 6, 3, padding=1)
        blocks = [
            nn.Sequential(nn.Conv2d(6, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU()) for _ in range(depth)
        ]
        self.layers = nn.Sequential(*blocks, nn.MaxPool2d(4), nn.Flatten(), nn.Linear(6, 2))

    def forward(self, x):
        return F.cross_entropy(self.layers(self.stem(x.view(-1, 1, 4, 4))), labels_of(x))


class PinpointResNet(nn.Module):
    """Its batch norms see maps of one pixel from three images."""

    def __init__(self, depth=8):
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(16, 16, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 1), nn.BatchNorm2d(16)
            )
            for _ in range(depth)
        )

    def forward(self, x):
        h = x[:3, :, None, None]
        for block in self.blocks:
            h = F.relu(h + block(h))
        return F.cross_entropy(h.flatten(1), labels_of(x[:3]))


class NearlyConstantInput(nn.Module):
    """Its norms divide by a spread that is a hundredth of the mean."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(16, 16),
            nn.BatchNorm1d(16),
            nn.Tanh(),
            nn.Linear(16, 16),
            nn.BatchNorm1d(16),
            nn.Linear(16, 2),
        )

    def forward(self, x):
        return F.cross_entropy(self.layers(5 + 0.05 * x), labels_of(x))


class Dcgan(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = nn.Sequential(
            nn.ConvTranspose2d(4, 8, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.ConvTranspose2d(8, 8, 2),
            nn.BatchNorm2d(8), nn.ReLU(), nn.ConvTranspose2d(8, 1, 2), nn.Tanh(),
        )  # fmt: skip
        self.discriminator = nn.Sequential(
            nn.Conv2d(1, 8, 2), nn.LeakyReLU(0.2), nn.Conv2d(8, 8, 2), nn.BatchNorm2d(8), nn.LeakyReLU(0.2),
            nn.Conv2d(8, 1, 2), nn.Sigmoid(), nn.Flatten(),
        )  # fmt: skip
        for layer in self.modules():
            if isinstance(layer, (nn.Conv2d, nn.ConvTranspose2d)):
                nn.init.normal_(layer.weight, 0, 0.02)

    def forward(self, x):
        fake = self.generator(torch.randn(len(x), 4, 1, 1))
        real, judged = self.discriminator(x.tanh().view(-1, 1, 4, 4)), self.discriminator(fake.detach())
        loss = F.binary_cross_entropy(real, torch.ones_like(real))
        loss = loss + F.binary_cross_entropy(judged, torch.zeros_like(judged))
        return loss + F.binary_cross_entropy(self.discriminator(fake), torch.ones_like(real))


class WassersteinGan(nn.Module):
    """Its loss is a difference of nearly equal means, and its gradients nearly cancel."""

    def __init__(self):
        super().__init__()
        self.generator = nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 16))
        self.critic = nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16), nn.LeakyReLU(0.2), nn.Linear(16, 1))

    def forward(self, x):
        fake = x + 0.01 * self.generator(torch.randn_like(x))
        return self.critic(fake).mean() - self.critic(x).mean()


class SharpTransformer(nn.Module):
    """Twelve post-norm blocks whose attention is close to an argmax."""

    def __init__(self, depth=12):
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(4, 12) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(4) for _ in range(depth))

    def forward(self, x):
        h = x.view(-1, 4, 4)
        for projection, norm in zip(self.projections, self.norms):
            query, key, value = projection(h).chunk(3, -1)
            h = norm(h + (10 * query @ key.transpose(1, 2)).softmax(-1) @ value)
        return F.cross_entropy(h[:, 0], labels_of(x))


class ChaoticRnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(16, 16)
        nn.init.normal_(self.cell.weight, 0, 0.75)

    def forward(self, x):
        for _ in range(30):
            x = torch.tanh(self.cell(x))
        return (x - 0.5).pow(2).mean()


class ColdContrast(nn.Module):
    """Nearly parallel embeddings, at a temperature of 0.001."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 8))

    def forward(self, x):
        first, second = (F.normalize(self.encoder(view) + 3, dim=1) for view in (x, x + 0.1))
        return F.cross_entropy(first @ second.t() / 0.001, torch.arange(len(x)))


class DeepFlow(nn.Module):
    """Each coupling multiplies by an exponential."""

    def __init__(self, depth=16):
        super().__init__()
        self.couplings = nn.ModuleList(nn.Linear(8, 16) for _ in range(depth))

    def forward(self, x):
        (kept, moved), volume = x.chunk(2, 1), 0
        for coupling in self.couplings:
            scale, shift = coupling(kept).chunk(2, 1)
            kept, moved = moved * torch.exp(scale.tanh()) + shift, kept
            volume = volume + scale.tanh().sum(1)
        return ((kept.pow(2) + moved.pow(2)).sum(1) / 2 - volume).mean()
