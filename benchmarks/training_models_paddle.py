"""The training benchmark's models, as one would write them for Paddle."""

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.io import DataLoader, Dataset


def resnet18():
    model = paddle.vision.models.resnet18(num_classes=10)
    return model, paddle.optimizer.Momentum(0.01, 0.9, model.parameters())


class Block(nn.Layer):
    def __init__(self, width, heads, steps):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.register_buffer("future", paddle.ones([steps, steps]).triu(1).astype("bool"))

    def forward(self, x):
        batch, steps, width = x.shape
        parts = self.qkv(self.norm1(x)).split(3, axis=2)
        q, k, v = (part.reshape([batch, steps, self.heads, -1]).transpose([0, 2, 1, 3]) for part in parts)
        scores = (paddle.matmul(q, k, transpose_y=True) * q.shape[-1] ** -0.5).masked_fill(self.future, -1e9)
        x = x + self.out((F.softmax(scores) @ v).transpose([0, 2, 1, 3]).reshape([batch, steps, width]))
        return x + self.mlp(self.norm2(x))


def gpt(width=128, steps=64, words=1000):
    blocks = [Block(width, 4, steps) for _ in range(4)]
    model = nn.Sequential(nn.Embedding(words, width), *blocks, nn.LayerNorm(width), nn.Linear(width, words))
    return model, paddle.optimizer.AdamW(1e-3, parameters=model.parameters())


def tiny():
    """So small that only the host's time counts, as on a fast accelerator."""
    return gpt(width=16, steps=4, words=16)


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(1000, 128), nn.Linear(256, 1000)
        self.lstm = nn.LSTM(128, 256, 2)

    def forward(self, tokens):
        return self.head(self.lstm(self.embed(tokens))[0])


def lstm():
    model = Recurrent()
    return model, paddle.optimizer.Adam(1e-3, parameters=model.parameters())


def step(model, optimiser, inputs, targets):
    optimiser.clear_grad()
    logits = model(inputs)
    loss = F.cross_entropy(logits.reshape([-1, logits.shape[-1]]), targets.reshape([-1]))
    loss.backward()
    optimiser.step()
    return loss.item()


def loader(images):
    class Images(Dataset):
        def __len__(self):
            return len(images)

        def __getitem__(self, index):
            return images[index], index % 10

    return DataLoader(Images(), batch_size=64, shuffle=True)
