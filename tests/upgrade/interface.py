"""The public interface as sets of lines, so that two releases can be compared."""

import re

import click

from oko_api.cli.root import oko


def command_lines(command=oko, path="oko"):
    """A line for each command, flag, argument and choice, and for each that must be given."""
    yield path
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        is_flag = isinstance(each, click.Option)
        names = [*each.opts, *each.secondary_opts] if is_flag else [f"<{arguments.index(each)}>"]
        for name in names:
            yield f"{path} {name}"
            yield from (f"{path} {name}={choice}" for choice in getattr(each.type, "choices", ()))
            if each.required:
                yield f"{path} {name} required"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_lines(command.get_command(context, name), f"{path} {name}")


def route_lines(document):
    """A line for each route of an OpenAPI document, and for each key that it takes or gives."""

    def keys(schema, path, is_request, within=()):
        if (name := schema.get("$ref")) and name not in within:
            named = document["components"]["schemas"][name.rpartition("/")[2]]
            yield from keys(named, path, is_request, (*within, name))
        inner = [(path, s) for kind in ("anyOf", "oneOf", "allOf") for s in schema.get(kind, ())]
        for mark, kind in (("[]", "items"), (".*", "additionalProperties")):
            if isinstance(schema.get(kind), dict):
                inner.append((path + mark, schema[kind]))
        for key, value in schema.get("properties", {}).items():
            yield f"{path}.{key}"
            inner.append((f"{path}.{key}", value))
        if is_request:
            yield from (f"{path}={choice}" for choice in schema.get("enum", ()))
            yield from (f"{path}.{key} required" for key in schema.get("required", ()))
        for place, value in inner:
            yield from keys(value, place, is_request, within)

    for address, methods in document["paths"].items():
        for method, route in methods.items():
            yield (name := f"{method.upper()} {address}")
            bodies = {"takes": route.get("requestBody", {}), "gives": route["responses"]["200"]}
            for verb, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from keys(schema, f"{name} {verb} ", verb == "takes")


def key_lines(document, path):
    """A line for each key of a JSON document."""
    if isinstance(document, list):
        for item in document:
            yield from key_lines(item, f"{path}[]")
    elif isinstance(document, dict):
        for key, value in document.items():
            yield f"{path}.{key}"
            yield from key_lines(value, f"{path}.{key}")


def printed_lines(printed):
    """The keys in what `Story.tell` returns."""
    for command, documents in printed.items():
        for document in documents:
            yield from key_lines(document, f"oko {command} ")


def pages(served):
    """One address of each kind that links lead to from the first page."""
    found, waiting = {}, ["/"]
    while waiting:
        address = waiting.pop(0)
        kind = re.sub(r"(?<=.)/.+", "/*", address)
        if kind not in found and not address.startswith("/static/"):
            reply = served.client.get(address, headers=served.bearer)
            if reply.is_success:
                found[kind] = address
                waiting += re.findall(r'href="(/[^"?#]*)', reply.text)
    return found.values()


def broken(old, new):
    """What is gone, and what an old command or route now requires and did not."""
    old, new = set(old), set(new)
    gone = [f"gone: {line}" for line in old - new if not line.endswith(" required")]
    required = [line for line in new - old if line.endswith(" required")]
    return sorted(gone + [line for line in required if _owner(line) in old])


def _owner(line):
    """The command, route or object that a required flag or key belongs to."""
    if " takes " not in line:
        return line.rsplit(" ", 2)[0]
    return line.rpartition(".")[0].removesuffix(" takes ").removesuffix("[]")


def differences(old, new, path=""):
    """Where `new` does not give a value of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{number}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{path} was {old!r}, and is {new!r}"
