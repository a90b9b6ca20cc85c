"""Writing a module as ONNX, and a model's step as several graphs."""

import io
import logging
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.fx import config as fx_config

from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.core.files import atomic_write

type Tensors = Mapping[str, Tensor]


def write_onnx(
    module: nn.Module, examples: Sequence[Tensor], path: Path, varying: Collection[int] = ()
) -> None:
    """One file, weights and all. The inputs numbered in `varying` may have any length."""
    program = _to_onnx(module, examples, [[0] * (at in varying) for at in range(len(examples))])
    with atomic_write(path) as scratch:
        program.save(scratch, external_data=False)


def _to_onnx(
    module: nn.Module, examples: Sequence[Tensor], axes: Sequence[Sequence[int]], **names: Any
) -> Any:
    """`axes` are those of each input that may have any length."""
    import_extra("onnxscript", "export")
    shapes = torch.export.ShapesCollection()
    for example, own in zip(examples, axes, strict=True):
        shapes[example] = dict.fromkeys(own, torch.export.Dim.DYNAMIC)
    dynamic = shapes.dynamic_shapes(module, tuple(examples))
    with _quietly(), torch.no_grad():
        program = torch.onnx.export(
            module.eval(), tuple(examples), dynamic_shapes=dynamic, verbose=False, **names
        )
    assert program is not None
    # Each node is noted with the code that made it, which may have this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    return program


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of each optimisation that it skips, and prints graphs when it fails."""
    disabled, ignored = logging.root.manager.disable, io.StringIO()
    untraced = fx_config.do_not_emit_stack_traces
    logging.disable(logging.WARNING)
    fx_config.do_not_emit_stack_traces = True  # they take a quarter of its time
    try:
        with warnings.catch_warnings(), redirect_stdout(ignored), redirect_stderr(ignored):
            warnings.simplefilter("ignore", UserWarning)
            yield
    finally:
        logging.disable(disabled)
        fx_config.do_not_emit_stack_traces = untraced


class Graph(NamedTuple):
    """What a step gives between two of an agent's choices."""

    outputs: Tensors
    always_runs: bool = True  # so that later graphs can go on from what it has worked out


class StepExporter:
    """Traces a whole step once, with what the agent samples as inputs, and cuts it into graphs."""

    def __init__(self) -> None:
        self._examples: dict[str, Tensor] = {}
        self._axes: list[Sequence[int]] = []

    def add_input(self, name: str, example: Tensor, *varying: int) -> str:
        """An axis that varies must be longer than 1 in the example."""
        self._examples[name] = example
        self._axes.append(varying)
        return name

    def export(
        self, model: nn.Module, step: Callable[[Tensors], Mapping[str, Graph]]
    ) -> dict[str, Any]:
        """Each graph as an `onnx_ir.Model`. They run in the order in which `step` gives them."""
        with torch.no_grad():
            graphs = step(self._examples)
        names = [name for graph in graphs.values() for name in graph.outputs]
        module, examples = _Step(model, step, [*self._examples]), [*self._examples.values()]
        try:
            program = _to_onnx(
                module, examples, self._axes, input_names=module.names, output_names=names
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise UserError(f"PyTorch can't export this model: {cause}") from error
        return _cut(program.model, graphs)


class _Step(nn.Module):
    def __init__(self, model: nn.Module, step: Callable[[Tensors], Any], names: list[str]) -> None:
        super().__init__()
        self.model, self.step, self.names = model, step, names

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        graphs = self.step(dict(zip(self.names, tensors, strict=True)))
        return [each for graph in graphs.values() for each in graph.outputs.values()]


def _cut(model: Any, graphs: Mapping[str, Graph]) -> dict[str, Any]:
    """What one graph works out and a later one needs becomes an output and an input."""
    ir, whole = import_extra("onnx_ir", "export"), model.graph
    varying = set(whole.inputs)  # the rest is made of weights, which any graph can hold
    for node in whole:
        if not varying.isdisjoint(_operands(node)):
            varying.update(node.outputs)
    named = {value.name: value for value in whole.outputs}
    outputs = {name: [named[each] for each in graph.outputs] for name, graph in graphs.items()}
    makers: dict[Any, str | None] = dict.fromkeys(whole.inputs)
    inputs: dict[str, list[Any]] = {}
    for name, graph in graphs.items():
        made, taken, pending = dict[Any, str | None](), set(), list(outputs[name])
        while pending:
            if (value := pending.pop()) in makers:
                taken.add(value)
            elif value in varying and value not in made:
                made |= dict.fromkeys(value.producer().outputs, name)
                pending += _operands(value.producer())
        inputs[name] = sorted(taken, key=lambda value: value.name)
        for value in inputs[name]:
            if (maker := makers[value]) and value not in outputs[maker]:
                outputs[maker].append(value)
        if graph.always_runs:
            makers |= made
    return {
        name: ir.Model(
            ir.convenience.extract(whole, inputs[name], outputs[name]), ir_version=model.ir_version
        )
        for name in graphs
    }


def _operands(node: Any) -> list[Any]:
    """With those that the body of a loop or a branch reads."""
    bodies = (each.value for each in node.attributes.values() if each.type.name == "GRAPH")
    return [*node.inputs, *(x for body in bodies for each in body for x in _operands(each))]
