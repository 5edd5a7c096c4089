"""Third-party packages that need PyTorch."""

_WITHOUT_TORCH_IN_THE_NAME = frozenset(
    """
    accelerate apex assoc_scan bitsandbytes deepspeed detectron2 dgl diffusers e3nn fairscale fairseq
    fastai flash_attn fvcore horovod ignite kornia lightning lpips mmcv mmdet mmengine monai open_clip peft
    pretrainedmodels ptflops pyro sentence_transformers stable_baselines3 thop timm transformers triton
    xformers
    """.split()
)


def needs_pytorch(import_name: str) -> bool:
    """PyTorch's own packages have rules, and are not among these."""
    is_named_so = "torch" in import_name and import_name not in ("torch", "torchvision")
    return is_named_so or import_name in _WITHOUT_TORCH_IN_THE_NAME
