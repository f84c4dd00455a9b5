"""An answer model as the strict JSON Schema that every service accepts."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from oko.model.exchange import Schema

Offers = Mapping[tuple[str, ...], Sequence[str]]
"""The strings that one call allows at each path of the answer."""

Form = Mapping[str, Schema]
"""What one label implies for other fields. Anything but `NULL` needs a value."""


def _phrase(characters: int) -> Schema:
    """Three words or more that begin as a sentence does, and not as a label or a ref.

    It ends this many characters into its third word at the latest, since a small model can run on.
    """
    # llama.cpp writes what a pattern matches into the JSON unescaped.
    unsafe = r'\x00-\x1f"\\'
    opening = f"[^a-z0-9 {unsafe}][^_ {unsafe}]{{0,20}} [^ {unsafe}]{{1,40}} [^ {unsafe}]"
    return {"type": "string", "pattern": f"^{opening}[^{unsafe}]{{0,{characters}}}$"}


GIVEN: Schema = {}
PHRASE, SHORT_PHRASE = _phrase(160), _phrase(70)
NULL: Schema = {"type": "null"}


class Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, frozen=True)


class Citation(Answer):
    ref: str
    quote: str


@cache
def strict_schema(model: type[Answer]) -> Schema:
    """The model's JSON Schema, with no references or bounds, and every property required."""
    schema = model.model_json_schema()
    return _simplified(schema, schema.get("$defs", {}))


def with_offers(schema: Schema, offers: Offers) -> Schema:
    """Narrows strings to this call's choices. A nullable field with none can only be null."""
    root = copy.deepcopy(schema) if offers else schema
    for path, choices in offers.items():
        node, nullable = root, None
        for name in path:
            node = node["properties"][name]
            if "anyOf" in node:
                nullable, node = node, node["anyOf"][0]
            node = node.get("items", node)
        if choices or nullable is None:
            node["enum"] = list(choices)
        else:
            nullable.clear()
            nullable["type"] = "null"
    return root


def citation_of(refs: Sequence[str]) -> Schema:
    """The schema of a citation of one of these refs."""
    return with_offers(strict_schema(Citation), {("ref",): refs})


def with_forms(schema: Schema, forms: Sequence[Form]) -> Schema:
    """Allows only answers that take one of these forms."""

    def narrowed(node: Schema, to: Schema) -> Schema:
        return to if to == NULL else node.get("anyOf", [node])[0] | to

    fields = schema["properties"]
    options = [
        schema | {"properties": fields | {k: narrowed(fields[k], to) for k, to in form.items()}}
        for form in forms
    ]
    return {"anyOf": options} if options else schema


def with_quotes(node: Schema, quotable: Mapping[str, list[str]]) -> Schema:
    """Narrows each citation to a passage of the event that it names."""
    if "anyOf" in node:
        return {"anyOf": [with_quotes(option, quotable) for option in node["anyOf"]]}
    if "items" in node:
        return node | {"items": with_quotes(node["items"], quotable)}
    if not (fields := node.get("properties")):
        return node
    if fields.keys() != Citation.model_fields.keys():
        return node | {"properties": {k: with_quotes(v, quotable) for k, v in fields.items()}}
    options = [
        node | {"properties": {"ref": {"enum": [ref]}, "quote": {"enum": quotable[ref]}}}
        for ref in fields["ref"].get("enum", quotable)
        if quotable[ref]
    ]
    return {"anyOf": options} if options else node


def _simplified(node: Schema, definitions: dict[str, Any]) -> Schema:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    if "anyOf" in node:
        return {"anyOf": [_simplified(option, definitions) for option in node["anyOf"]]}
    simple = {key: node[key] for key in ("type", "enum") if key in node}
    if "items" in node:
        simple["items"] = _simplified(node["items"], definitions)
    if "properties" in node:
        properties = {key: _simplified(sub, definitions) for key, sub in node["properties"].items()}
        simple |= {"properties": properties, "required": list(properties)}
        simple["additionalProperties"] = False
    return simple
