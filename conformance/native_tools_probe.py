"""python native_tools_probe.py TARGET [TOOL...], in the native port of the classifier: try its own tools."""

import sys
import tempfile

import numpy as np

sys.path.insert(0, "")
IMAGES = np.random.RandomState(0).randn(16, 3, 12, 12).astype("float32")
LABELS = np.arange(16) % 4


def paddle_tools():
    import onnxruntime
    import paddle
    import paddle2onnx
    import paddle_compat as compat
    from models import ResNet

    images, folder = paddle.to_tensor(IMAGES), tempfile.mkdtemp()
    spec = [paddle.static.InputSpec([None, *IMAGES.shape[1:]])]

    def fit():
        net = ResNet()
        model = paddle.Model(net)
        optimizer = paddle.optimizer.Momentum(0.05, parameters=net.parameters(), use_nesterov=True)
        model.prepare(optimizer, compat.CrossEntropyLoss(label_smoothing=0.05))
        data = paddle.io.TensorDataset([images, paddle.to_tensor(LABELS)])
        before = model.train_batch([IMAGES], [LABELS], update=False)[0]
        model.fit(data, batch_size=16, epochs=15, verbose=0)
        assert model.train_batch([IMAGES], [LABELS], update=False)[0] < before

    def convert_sync_batchnorm():
        kinds = [type(each) for each in paddle.nn.SyncBatchNorm.convert_sync_batchnorm(ResNet()).sublayers()]
        assert kinds.count(paddle.nn.SyncBatchNorm) == 6 and compat.BatchNorm2d not in kinds

    def decorate():
        net = paddle.amp.decorate(ResNet().to(paddle.get_device()), level="O2", dtype="float16")
        wanted = paddle.float32 if paddle.get_device() == "cpu" else paddle.float16  # the CPU is left alone
        assert (net.fc.weight.dtype, net.stem[1].weight.dtype) == (wanted, paddle.float32)

    def jit_save():
        net = ResNet().eval()
        expected = net(images).numpy()
        paddle.jit.save(net, f"{folder}/saved", spec)
        np.testing.assert_allclose(paddle.jit.load(f"{folder}/saved")(images).numpy(), expected, atol=1e-5)

    def onnx():
        net = ResNet().eval()
        expected = net(images).numpy()
        stem = f"{folder}/exported"
        paddle.jit.save(net, stem, spec)
        # The default optimiser installs packages by itself.
        paddle2onnx.export(f"{stem}.json", f"{stem}.pdiparams", f"{stem}.onnx", 13, optimize_tool=None)
        session = onnxruntime.InferenceSession(f"{stem}.onnx")
        found = session.run(None, {session.get_inputs()[0].name: IMAGES})[0]
        np.testing.assert_allclose(found, expected, atol=1e-5)

    return fit, convert_sync_batchnorm, decorate, jit_save, onnx


def oneflow_tools():
    import oneflow as flow
    from models import ResNet

    class Step(flow.nn.Graph):
        def __init__(self):
            super().__init__()
            self.net, self.criterion = ResNet(), flow.nn.CrossEntropyLoss()
            self.add_optimizer(flow.optim.SGD(self.net.to(flow.nn.Module).parameters(), 0.05, momentum=0.9))

        def build(self, images, labels):
            loss = self.criterion(self.net(images), labels)
            loss.backward()
            return loss

    def graph():
        step = Step()
        losses = [step(flow.tensor(IMAGES), flow.tensor(LABELS)).item() for _ in range(15)]
        assert losses[-1] < losses[0]

    return (graph,)


if __name__ == "__main__":
    for tool in {"paddle": paddle_tools, "oneflow": oneflow_tools}[sys.argv[1]]():
        if tool.__name__ in (sys.argv[2:] or [tool.__name__]):
            tool()
            print(f"{tool.__name__}: works", flush=True)
