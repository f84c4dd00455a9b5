"""The errors in a compiler's output: rustc, gcc or clang, tsc, go and mypy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oko.fields import Record, decoded_object, fields_of, text_of
from oko.text import storable

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")
_PATH, _LINE = r"(?P<path>\S.*?)", r"(?P<line>\d{1,9})"
_ONE_LINE_FORMS = [
    re.compile(form)
    for form in (
        rf"{_PATH}:{_LINE}(?::\d+){{0,3}}: (?:fatal )?error(?:\[\w+\])?: (?P<message>.+)",
        rf"{_PATH}\({_LINE},\d+\): error (?P<message>TS\d+: .+)",
        rf"{_PATH}:{_LINE}:\d+ - error (?P<message>TS\d+: .+)",
        rf"(?:\S*ld: )?{_PATH}:{_LINE}(?::\(\S+\))?: (?P<message>undefined reference to .+)",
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
    """Parses the distinct errors out of a compiler's output, without warnings and notes."""
    return [*dict.fromkeys(_errors(_COLOUR.sub("", output).splitlines()))]


def _errors(lines: list[str]) -> Iterator[Diagnostic]:
    heading = None
    for line in lines:
        text = line[:_LINE_CHARACTERS].rstrip()
        if line.startswith(("{", "[{")):
            decoded = fields_of(decoded_object(f'{{"all": {line}}}')).get("all")
            for record in decoded if isinstance(decoded, list) else [decoded]:
                yield from _from_json(fields_of(record))
        elif heading and (place := _RUST_PLACE.fullmatch(text)):
            yield Diagnostic(place["path"], int(place["line"]), heading[1])
        elif found := next(filter(None, (form.fullmatch(text) for form in _ONE_LINE_FORMS)), None):
            yield Diagnostic(found["path"], int(found["line"]), found["message"])
        heading = _RUST_ERROR.fullmatch(text) or (
            heading if text.startswith("   ") and "-->" not in text else None
        )


def _from_json(record: Record) -> Iterator[Diagnostic]:
    """Reads the errors in one JSON diagnostic of rustc, cargo, gcc or mypy."""
    report = fields_of(record.get("message")) or record
    severity = report.get("level") or report.get("kind") or report.get("severity")
    spans = [span for span in _listed(report.get("spans")) if span.get("is_primary")]
    carets = [fields_of(place.get("caret")) for place in _listed(report.get("locations"))[:1]]
    for place in (*spans, *carets, report) if severity in ("error", "fatal error") else ():
        path = place.get("file_name", place.get("file"))
        line = place.get("line_start", place.get("line"))
        if isinstance(path, str) and isinstance(line, int) and 0 < line < 10**9:
            yield Diagnostic(storable(path), line, storable(text_of(report.get("message"))))


def _listed(value: object) -> list[Record]:
    return [*map(fields_of, value)] if isinstance(value, list) else []
