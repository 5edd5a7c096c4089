"""Third-party packages that need PyTorch."""

from migrator.model import Libraries

TORCHVISION_MODELS = "torchvision.models"  # the part of torchvision that is a library, and has no rules
_WITHOUT_TORCH_IN_THE_NAME = frozenset(
    """
    accelerate apex assoc_scan bitsandbytes deepspeed detectron2 dgl diffusers e3nn fairscale fairseq
    fastai flash_attn fvcore horovod ignite kornia lightning lpips mmcv mmdet mmengine monai open_clip peft
    pretrainedmodels ptflops pyro sentence_transformers stable_baselines3 thop timm transformers triton
    xformers
    """.split()
)


def needs_pytorch(import_name: str) -> bool:
    """Say whether a third-party package needs PyTorch. PyTorch's own have rules, and do not count."""
    is_named_so = "torch" in import_name and import_name not in ("torch", "torchvision", "torch_npu")
    return is_named_so or import_name in _WITHOUT_TORCH_IN_THE_NAME


def is_torchvision_model(dotted: str) -> bool:
    return f"{dotted}.".startswith(f"{TORCHVISION_MODELS}.")


def gives_tensors(dotted: str, libraries: Libraries) -> bool:
    root = dotted.partition(".")[0]
    is_listed = root in libraries.needing_pytorch or (root in libraries.migrated and root != "torchvision")
    return is_listed or needs_pytorch(root) or is_torchvision_model(dotted)


def lacks_wheel(dotted: str, libraries: Libraries) -> bool:
    has_wheel = libraries.every or dotted.partition(".")[0] in libraries.migrated
    return gives_tensors(dotted, libraries) and not has_wheel


def wheel_command(package: str, target: str) -> str:
    return f"migrate wheel {package} --target {target} --out wheels"
