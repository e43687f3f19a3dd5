"""Writes the types and signatures of rustdoc's JSON as Rust, by their public paths."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Path = tuple[str, ...]


@dataclass(frozen=True)
class Syntax:
    crate: Json
    public_paths: dict[Path, str]
    """By the path at which an item is defined, which may lead through private modules."""
    self_type: str = ""
    elided: str = "'_"
    """What to write for a lifetime that the source leaves out."""
    is_static: bool = False
    """Whether every lifetime is written as 'static."""

    def lifetime(self, name: str | None) -> str:
        if self.is_static:
            return "'static"
        return self.elided if name in (None, "'_") else str(name)

    def path(self, path: Json, more_arguments: tuple[str, ...] = ()) -> str:
        defined = tuple(self.crate["paths"][str(path["id"])]["path"])
        name = self.public_paths.get(defined) or foreign_path(defined)
        arguments = path["args"] or {"angle_bracketed": {"args": [], "constraints": []}}
        if call := arguments.get("parenthesized"):
            output = f" -> {self.type(call['output'])}" if call["output"] else ""
            return f"{name}({', '.join(map(self.type, call['inputs']))}){output}"
        brackets = arguments["angle_bracketed"]
        parts = [self.type(it["type"]) if "type" in it else self.lifetime(it["lifetime"]) for it in brackets["args"]]
        parts += [f"{it['name']} = {self.type(it['binding']['equality']['type'])}" for it in brackets["constraints"]]
        return name + angled([*parts, *more_arguments])

    def type(self, node: Json) -> str:
        match node:
            case {"generic": "Self"}:
                return self.self_type
            case {"primitive": name} | {"generic": name}:
                return str(name)
            case {"resolved_path": path}:
                return self.path(path)
            case {"borrowed_ref": {"lifetime": lifetime, "is_mutable": is_mutable, "type": inner}}:
                prefix = f"&{self.lifetime(lifetime)} ".replace("'_ ", "")
                return prefix + ("mut " if is_mutable else "") + self.type(inner)
            case {"slice": inner}:
                return f"[{self.type(inner)}]"
            case {"array": {"type": inner, "len": length}}:
                return f"[{self.type(inner)}; {length}]"
            case {"tuple": parts}:
                return f"({', '.join(map(self.type, parts))})"
            case {"impl_trait": bounds}:
                return f"impl {self.bounds(bounds)}"
        raise NotImplementedError(f"this kind of type cannot be written yet: {node}")

    def bounds(self, bounds: list[Json]) -> str:
        def write(bound: Json) -> str:
            if "use" in bound:
                captured = [self.lifetime(it["lifetime"]) if "lifetime" in it else it["param"] for it in bound["use"]]
                return f"use<{', '.join(captured)}>"
            return str(bound["outlives"]) if "outlives" in bound else self.path(bound["trait_bound"]["trait"])

        return " + ".join(map(write, bounds))

    def parameters(self, generics: Json) -> list[str]:
        """The generic parameters with their bounds, but for those that stand for an `impl Trait`."""
        if generics["where_predicates"]:
            raise NotImplementedError(f"a `where` cannot be written yet: {generics}")
        written = []
        for parameter in generics["params"]:
            kind = parameter["kind"].get("type", {})
            if not kind.get("is_synthetic"):
                bounds = f": {self.bounds(kind['bounds'])}" if kind.get("bounds") else ""
                written.append(parameter["name"] + bounds)
        return written


def foreign_path(defined: Path) -> str:
    """Other crates define their items in private modules too, and export them near the top."""
    if defined[0] in ("std", "core", "alloc"):
        return f"std::{defined[1]}::{defined[-1]}"
    return f"{defined[0].removesuffix('_core')}::{defined[-1]}"


def angled(parts: list[str]) -> str:
    return f"<{', '.join(parts)}>" if parts else ""
