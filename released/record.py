"""Adds a line to `src/` for each public item in a folder of rustdoc's JSON. `scripts/record-release` runs it."""

import json
import pathlib
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from rust_syntax import Json, Path, Syntax, angled

SOURCE = pathlib.Path(__file__).with_name("src")
PUBLIC_CRATES = ["schemas", "snapshot", "fingerprint", "rules", "catboost", "scorer"]
# The compiler gives types these of its own accord, and programs cannot rely on them.
INCIDENTAL_TRAITS = {"Freeze", "Unpin", "UnsafeUnpin", "UnwindSafe", "RefUnwindSafe", "StructuralPartialEq"}


def exports(crates: dict[str, Json], name: str) -> Iterator[tuple[str, Path]]:
    """The public path of each item that a crate exports, and the path at which it is defined."""
    crate = crates[name]
    for item in members(crate, crate["index"][str(crate["root"])]["inner"]["module"]["items"]):
        target = item["inner"].get("use", item)
        yield f"{name}::{target['name']}", tuple(crate["paths"][str(target["id"])]["path"])


def members(crate: Json, ids: list[int]) -> list[Json]:
    return [crate["index"][str(number)] for number in ids]


def uses_of_item(syntax: Syntax, path: str, item: Json) -> Iterator[str]:
    match item["inner"]:
        case {"constant": constant}:
            yield f"const _: {syntax.type(constant['type'])} = {path};"
        case {"function": function}:
            yield call(syntax, path, function, [])
        case {"struct": body} | {"enum": body} | {"type_alias": body}:
            static = path + angled(["'static"] * len(body["generics"]["params"]))
            yield f"const _: Option<&{static}> = None;"
            yield from uses_of_contents(replace(syntax, is_static=True), path, static, item)
            for block in members(syntax.crate, body.get("impls", [])):
                yield from uses_of_impl(syntax, path, block["inner"]["impl"])
        case other:
            raise NotImplementedError(f"{path}: this kind of item cannot be recorded yet: {list(other)}")


def uses_of_contents(syntax: Syntax, path: str, static: str, item: Json) -> Iterator[str]:
    """Fields and variants. Where a program may list them all, one more would break it too."""
    is_exhaustive = "non_exhaustive" not in item["attrs"]
    if plain := as_dict(item["inner"].get("struct", {}).get("kind")).get("plain"):
        fields = members(syntax.crate, plain["fields"])
        for field in fields:
            field_type = syntax.type(field["inner"]["struct_field"])
            yield f"const _: fn({static}) -> {field_type} = |it| it.{field['name']};"
        if is_exhaustive and not plain["has_stripped_fields"]:
            names = ", ".join(f"{field['name']}: _" for field in fields)
            yield f"const _: fn({static}) = |{path} {{ {names} }}| ();"
    if body := item["inner"].get("enum"):
        patterns = []
        for variant in members(syntax.crate, body["variants"]):
            kind = as_dict(variant["inner"]["variant"]["kind"])
            fields = members(syntax.crate, kind.get("tuple") or kind.get("struct", {}).get("fields", []))
            types = [syntax.type(field["inner"]["struct_field"]) for field in fields]
            values = ", ".join(f"{field['name']}: _{index}" for index, field in enumerate(fields))
            arguments = ", ".join(f"_{index}" for index in range(len(fields)))
            name = f"{path}::{variant['name']}"
            yield f"const _: fn({', '.join(types)}) -> {static} = |{arguments}| {name} {{ {values} }};"
            patterns.append(f"{name} {{ .. }}")
        if is_exhaustive:
            yield f"const _: fn({static}) = |({' | '.join(patterns)})| ();"


def as_dict(kind: Json | str | None) -> Json:
    """A struct or a variant with no fields has a bare word for its kind."""
    return kind if isinstance(kind, dict) else {}


def uses_of_impl(syntax: Syntax, path: str, block: Json) -> Iterator[str]:
    items = [] if block["blanket_impl"] else members(syntax.crate, block["items"])
    if block["trait"] is None:
        syntax = replace(syntax, self_type=replace(syntax, elided="'any").type(block["for"]))
        parameters = syntax.parameters(block["generics"]) + (["'any"] if "'any" in syntax.self_type else [])
        for item in items:
            name = f"{path}::{item['name']}"
            if constant := item["inner"].get("assoc_const"):
                static = replace(syntax, is_static=True)
                yield f"const _: {static.type(constant['type'])} = {name};"
            else:
                yield call(syntax, name, item["inner"]["function"], parameters)
    elif not (block["blanket_impl"] or block["is_negative"] or block["trait"]["path"] in INCIDENTAL_TRAITS):
        syntax = replace(syntax, is_static=True)
        types = [(item["name"], item["inner"]["assoc_type"]["type"]) for item in items if "assoc_type" in item["inner"]]
        trait = syntax.path(block["trait"], tuple(f"{name} = {syntax.type(value)}" for name, value in types))
        # A conversion from an internal crate's type is of no use to a program.
        if all(name in PUBLIC_CRATES for name in re.findall(r"whorl_(\w+)::", trait)):
            yield f"const _: () = {{ const fn has<T: {trait}>() {{}} has::<{syntax.type(block['for'])}>() }};"


def call(syntax: Syntax, path: str, function: Json, outer_parameters: list[str]) -> str:
    """A function with the same signature, which calls this one."""
    inputs = function["sig"]["inputs"]
    types = [syntax.type(node) for _, node in inputs]
    parameters = outer_parameters + syntax.parameters(function["generics"])
    if inputs and inputs[0][0] == "self" and "borrowed_ref" in inputs[0][1]:
        # Outside a method, nothing says that the result borrows from the first argument.
        syntax = replace(syntax, elided="'this")
        types[0] = syntax.type(inputs[0][1])
        parameters.insert(0, "'this")
    output = f" -> {syntax.type(function['sig']['output'])}" if function["sig"]["output"] else ""
    arguments = [f"_{index}" for index in range(len(inputs))]
    declared = ", ".join(f"{name}: {written}" for name, written in zip(arguments, types, strict=True))
    keyword = "const fn" if function["header"]["is_const"] else "fn"
    body = f"{path}({', '.join(arguments)})"
    return f"const _: () = {{ {keyword} call{angled(parameters)}({declared}){output} {{ {body} }} }};"


def main(folder: pathlib.Path) -> None:
    crates = {file.stem: json.loads(file.read_bytes()) for file in folder.glob("whorl_*.json")}
    items = {
        tuple(summary["path"]): (crate, crate["index"][number])
        for crate in crates.values()
        for number, summary in crate["paths"].items()
        if summary["crate_id"] == 0 and number in crate["index"]
    }
    exported = {name: list(exports(crates, f"whorl_{name}")) for name in PUBLIC_CRATES}
    # An item that several crates export is recorded in full under the first.
    public_paths = {defined: path for name in reversed(PUBLIC_CRATES) for path, defined in exported[name]}
    for name in PUBLIC_CRATES:
        file = SOURCE / f"{name}.rs"
        lines = set(file.read_text().splitlines() if file.exists() else [])
        for path, defined in exported[name]:
            crate, item = items[defined]
            uses = uses_of_item(Syntax(crate, public_paths), path, item)
            lines.update(uses if public_paths[defined] == path else [next(uses)])
        file.write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
