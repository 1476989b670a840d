"""A tool: a name, a JSON Schema and a function."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, get_type_hints

import msgspec

from solpi.core.arguments import repaired
from solpi.core.errors import InputError
from solpi.core.options import Options
from solpi.core.outputs import parts_of
from solpi.core.schema import Schema, schema_of, violations, without_nulls
from solpi.core.transcript import Call, Part, Role, ToolSpec


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Schema
    run: Callable[[dict[str, Any]], Any]
    """Takes the arguments. It may be `async`, and return whatever `parts_of` takes."""
    role: Role = "other"
    read_only: bool = False
    """Whether it leaves the project as it is, so that another agent need not ask the user."""

    @classmethod
    def of(cls, function: Callable[..., Any], role: Role = "other") -> Self:
        """A tool named, described and typed by `function` itself."""
        if not function.__name__.isidentifier():
            raise InputError("a tool needs a function with a name, not a lambda")
        hints = get_type_hints(function, include_extras=True)
        fields = [
            (
                p.name,
                hints.get(p.name, str),
                msgspec.NODEFAULT if p.default is p.empty else p.default,
            )
            for p in inspect.signature(function).parameters.values()
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        arguments = msgspec.defstruct("Arguments", fields, bases=(Options,), kw_only=True)

        def run(args: dict[str, Any]) -> Any:
            return function(
                **msgspec.structs.asdict(msgspec.convert(args, arguments, strict=False))
            )

        description = " ".join((inspect.getdoc(function) or "").split())
        return cls(function.__name__, description, schema_of(arguments), run, role)

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema)

    def with_argument(self, name: str, kind: Any) -> Self:
        """A copy whose schema has one more optional argument."""
        properties = self.schema.get("properties", {}) | {name: schema_of(kind)}
        return dataclasses.replace(self, schema=self.schema | {"properties": properties})

    def parts(self, args: dict[str, Any]) -> Iterator[Part]:
        """Run it, without checking the arguments or catching errors. For a tool that wraps it."""
        return parts_of(self.run(args))

    def repaired(self, args: dict[str, Any]) -> dict[str, Any]:
        """A copy of a model's arguments, in the shape that the schema asks for."""
        return dict(without_nulls(repaired(without_nulls(args), self.schema)))

    def label(self, call: Call) -> Call:
        """`call` with the role, command and path that stages match on."""
        args = self.repaired(call.args)
        command, path = args.get("command"), args.get("path")
        return call.replace(
            role=self.role,
            command=command if isinstance(command, str) else None,
            paths=(path,) if isinstance(path, str) else (),
        )

    def invoke(self, args: dict[str, Any]) -> Iterator[Part]:
        """Run on a model's arguments. An error becomes a part, so the model can mend its call."""
        try:
            args = self.repaired(args)
            if wrong := [violation.message for violation in violations(args, self.schema)]:
                raise InputError(f"bad arguments: {'; '.join(dict.fromkeys(wrong))}")
            yield from self.parts(args)
        except Exception as error:
            yield Part.of_error(error)
