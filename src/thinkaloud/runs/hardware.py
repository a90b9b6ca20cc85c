"""Choosing the device and the precision."""

import torch

from thinkaloud.core.errors import UserError, unknown


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(
            f"The device {name!r} can't be used: {str(error).splitlines()[0]}"
        ) from error
    return device


def uses_bfloat16(precision: str, device: torch.device, wanted: bool) -> bool:
    if precision not in ("auto", "bf16", "fp32"):
        raise unknown("precision", precision, ("auto", "bf16", "fp32"))
    if precision != "auto":
        return precision == "bf16"
    # Emulated bfloat16 is slower than fp32, so only native instructions count.
    if device.type == "cuda":
        return wanted and torch.cuda.is_bf16_supported(including_emulation=False)
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return wanted and device.type == "cpu" and native
