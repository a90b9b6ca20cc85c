"""Parts by name. A checkpoint stores the names, and never makes Python import anything."""

from collections.abc import Callable, Mapping
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.registered import REGISTERED
from thinkaloud.core.spaces import Field

type PartSpec = Mapping[str, Any]
"""JSON: a part's `name`, the `module` that registered it, and the `config` that it measured."""


class Registry:
    """Classes that say which fields they accept. A user's come before ours, the latest first."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.built_in: dict[str, Any] = {}

    @property
    def own(self) -> dict[str, Any]:
        return REGISTERED[self.kind]

    def register[Part: type](self, name: str) -> Callable[[Part], Part]:
        """Decorate a class with this, to have it chosen for the fields that it accepts."""

        def add(part: Part) -> Part:
            if name in self.built_in:
                raise UserError(f"The {self.kind} {name!r} is built in. Choose another name.")
            (self.built_in if part.__module__.startswith("thinkaloud.") else self.own)[name] = part
            return part

        return add

    def choose(self, field: Field, built_in: bool = False) -> dict[str, Any]:
        """The spec of the part for a field, without its config."""
        for name, part in reversed((self.built_in | ({} if built_in else self.own)).items()):
            if part.accepts(field):
                module = part.__module__ if name in self.own else None
                return {"name": name, "module": module, "config": None}
        raise UserError(f"No {self.kind} takes {field.name!r}, which is a {field.kind}.")

    def is_own(self, spec: PartSpec) -> bool:
        return spec["module"] is not None

    def find(self, spec: PartSpec) -> Any:
        name, module = spec["name"], spec["module"]
        if part := (self.own if module else self.built_in).get(name):
            return part
        remedy = f"Run `import {module}` first, or add --import {module} to the command."
        if module == "__main__":
            remedy = "The script that trained it registered that: move it to a file, and import it."
        elif module is None:
            remedy = "Upgrade thinkaloud."
        raise UserError(f"This run needs the {self.kind} {name!r}. {remedy}")

    def build(self, field: Field, spec: PartSpec, *arguments: Any) -> Any:
        return self.find(spec)(field, spec["config"], *arguments)
