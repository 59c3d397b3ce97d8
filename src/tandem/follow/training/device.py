"""Where training runs, and at what precision."""

import torch

from tandem.errors import TandemError


def device_for(name: str) -> torch.device:
    """`auto` is a GPU if PyTorch finds one. A GPU must first agree with the CPU on a small sum."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    # Without these, CUDA picks kernels by timing and a resumed run would drift.
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    try:
        torch.testing.assert_close(_trial("cuda"), _trial("cpu"), rtol=0.02, atol=0.02)
    except (AssertionError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise TandemError(
            f"device is '{name}', but the GPU fails a self-check ({cause}); mend its driver or "
            "PyTorch's build, or train on the processor with `--set device=cpu`"
        ) from error
    return torch.device("cuda")


def precision_on(device: torch.device, bfloat16: bool) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, and a GPU is not held back by arithmetic."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if bfloat16 and native else torch.float32


def _trial(device: str) -> torch.Tensor:
    """One of each kind of work in an update: a convolution, its gradient and an eigenbasis."""
    weights = torch.arange(144.0).sin().reshape(8, 2, 3, 3).to(device).requires_grad_()
    images = torch.arange(512.0).cos().reshape(4, 2, 8, 8).to(device)
    loss = torch.nn.functional.conv2d(images, weights).relu().square().mean()
    gradient = torch.autograd.grad(loss, weights)[0].flatten(1)
    return torch.linalg.eigh(gradient @ gradient.T)[0].cpu()
