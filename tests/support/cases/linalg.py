import torch
from prelude import gradients, raises, sample


def definite(root):
    return root @ root.transpose(-1, -2) + torch.eye(3, dtype=root.dtype)


def case_second_derivatives():
    functions = (
        torch.linalg.inv,
        torch.linalg.det,
        torch.linalg.pinv,
        torch.linalg.svdvals,
        lambda a: torch.linalg.slogdet(a)[1],
        lambda a: torch.linalg.solve(a, a.t()),
        lambda a: torch.linalg.cholesky(definite(a)),
        lambda a: torch.linalg.eigvalsh(definite(a)),
        lambda a: torch.linalg.qr(a).R,
        lambda a: torch.lgamma(a * a + 1),
    )
    results = []
    for function in functions:
        matrix = sample(3, 3).double().requires_grad_()
        value = function(matrix)
        (first,) = torch.autograd.grad((value * value).sum(), matrix, create_graph=True)
        (first * first).sum().backward()
        results.append(matrix.grad)
    return results


def case_rigid_alignment_does_not_depend_on_signs():
    def rotation(source, target):
        u, _, v = torch.svd(source.t() @ target)
        return v @ u.t()

    return gradients(rotation, sample(6, 3), sample(6, 3, seed=1))


def case_bad_matrices_raise():
    return [
        raises(lambda: torch.inverse(torch.ones(2, 2))),
        raises(lambda: torch.linalg.solve(torch.ones(2, 2), torch.ones(2))),
        raises(lambda: torch.det(torch.ones(2, 3))),
        raises(lambda: torch.linalg.inv(torch.ones(3))),
        raises(lambda: torch.linalg.svd(torch.ones(2, 2, dtype=torch.int64))),
        raises(lambda: torch.cdist(torch.ones(2, 2), torch.ones(2, 3))),
    ]


class Flow:
    def inverse(self, z):
        return z * 2


def case_other_objects_keep_their_methods():
    return Flow().inverse(sample(2))


def case_fourier_unit():
    def unit(image, weights):
        spectrum = torch.fft.rfft2(image, norm="ortho")
        mixed = torch.stack((spectrum.real, spectrum.imag), -1) * 2
        filtered = torch.complex(mixed[..., 0], mixed[..., 1]) * torch.view_as_complex(weights)
        return torch.fft.irfft2(filtered, s=image.shape[-2:], norm="ortho")

    return gradients(unit, sample(2, 4, 5), sample(4, 3, 2))


def case_fourier_convolution_and_phase():
    a, b = torch.fft.rfft(sample(2, 7), n=12), torch.fft.rfft(sample(7, seed=1), n=12)
    turned = torch.polar(torch.abs(a), torch.angle(b[1:2])) * 1j
    return torch.fft.irfft(a * torch.conj(b))[..., :7], torch.fft.irfft(turned), (sample(7) * a / b).imag


def case_spectrogram_round_trip():
    signal, window = sample(2, 64), torch.hann_window(16)
    spectra = torch.stft(signal, 16, 4, window=window, return_complex=True)
    return spectra.abs().pow(2), spectra.shape, torch.istft(spectra, 16, 4, window=window)
