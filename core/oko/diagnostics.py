"""The errors in a compiler's output: rustc, gcc or clang, tsc, go and mypy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oko.fields import decoded_object, fields_of, text_of

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")
_PATH, _LINE = r"(?P<path>\S.*?)", r"(?P<line>\d{1,9})"
_ONE_LINE_FORMS = [
    re.compile(form)
    for form in (
        rf"{_PATH}:{_LINE}(?::\d+){{0,3}}: (?:fatal )?error(?:\[\w+\])?: (?P<message>.+)",
        rf"{_PATH}\({_LINE},\d+\): error (?P<message>TS\d+: .+)",
        rf"{_PATH}:{_LINE}:\d+ - error (?P<message>TS\d+: .+)",
        rf"(?:vet: )?(?P<path>\S.*?\.go):{_LINE}(?::\d+)?: (?!warning:|note:)(?P<message>.+)",
    )
]
_RUST_ERROR = re.compile(r"error(?:\[\w+\])?: (.+)")
_RUST_PLACE = re.compile(rf" *--> {_PATH}:{_LINE}:\d+")
_LINE_CHARACTERS = 2000


@dataclass(frozen=True)
class Diagnostic:
    path: str
    line: int
    message: str


def errors_in(output: str) -> list[Diagnostic]:
    """Warnings and notes break no build, and are left out."""
    return [*dict.fromkeys(_errors(_COLOUR.sub("", output).splitlines()))]


def _errors(lines: list[str]) -> Iterator[Diagnostic]:
    heading = None
    for line in lines:
        text = line[:_LINE_CHARACTERS].rstrip()
        if line.startswith("{"):
            yield from _from_json(line)
        elif heading and (place := _RUST_PLACE.fullmatch(text)):
            yield Diagnostic(place["path"], int(place["line"]), heading[1])
        elif found := next(filter(None, (form.fullmatch(text) for form in _ONE_LINE_FORMS)), None):
            yield Diagnostic(found["path"], int(found["line"]), found["message"])
        heading = _RUST_ERROR.fullmatch(text) or (
            heading if text.startswith("   ") and "-->" not in text else None
        )


def _from_json(line: str) -> Iterator[Diagnostic]:
    """As rustc writes it, or cargo around that."""
    record = fields_of(decoded_object(line))
    report = fields_of(record.get("message")) or record
    if report.get("level") == "error" and isinstance(report.get("spans"), list):
        for span in map(fields_of, report["spans"]):
            if span.get("is_primary") and isinstance(span.get("line_start"), int):
                yield Diagnostic(
                    text_of(span.get("file_name")),
                    span["line_start"],
                    text_of(report.get("message")),
                )
