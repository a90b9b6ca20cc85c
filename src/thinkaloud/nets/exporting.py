"""Writing a module as ONNX."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from thinkaloud.core.errors import import_extra
from thinkaloud.core.files import atomic_write


def write_onnx(
    module: nn.Module, examples: Sequence[Tensor], path: Path, varying: Collection[int] = ()
) -> None:
    """One file, weights and all. The inputs numbered in `varying` may have any length."""
    import_extra("onnxscript", "export")
    for name in ("onnxscript", "onnx_ir"):  # they warn of each optimisation that they skip
        logging.getLogger(name).setLevel(logging.ERROR)
    shapes = torch.export.ShapesCollection()
    for at in varying:
        shapes[examples[at]] = {0: torch.export.Dim.DYNAMIC}
    exported = torch.export.export(module.eval(), tuple(examples), dynamic_shapes=shapes)
    program = torch.onnx.export(exported, verbose=False)
    assert program is not None
    # Each node is noted with the source lines that made it, and so with this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    with atomic_write(path) as scratch:
        program.save(scratch, external_data=False)
