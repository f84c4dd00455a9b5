"""Compilers' output, as each really prints it."""

import json

import pytest

from oko.diagnostics import Diagnostic, errors_in

SPAN = {"file_name": "src/a", "line_start": 3, "is_primary": True}
PLACE = {"file": "a", "line": 3}
REPORT = {"level": "error", "message": "no x", "spans": [SPAN, SPAN | {"is_primary": False}]}


@pytest.mark.parametrize(
    ("output", "path", "message"),
    [
        ("error[E0425]: no x\n --> src/a:3:5\n  |\n3 |     x\n\nerror: aborting", "src/a", "no x"),
        ("src/a:3:5: error[E0425]: no x", "src/a", "no x"),
        (json.dumps(REPORT), "src/a", "no x"),
        (json.dumps({"reason": "compiler-message", "message": REPORT}), "src/a", "no x"),
        ("a b.c: In function 'main':\na b.c:3:5: error: no x\n    3 | x;", "a b.c", "no x"),
        ("\x1b[01m\x1b[Ka.c:3:10:\x1b[m \x1b[01;31mfatal error: \x1b[mno x", "a.c", "no x"),
        (
            "/usr/bin/ld: /x/a.c:3: undefined reference to `f'",
            "/x/a.c",
            "undefined reference to `f'",
        ),
        (
            json.dumps([{"kind": "error", "message": "no x", "locations": [{"caret": PLACE}]}]),
            "a",
            "no x",
        ),
        (json.dumps(PLACE | {"message": "no x", "severity": "error"}), "a", "no x"),
        ("src/a.ts(3,5): error TS2304: no x", "src/a.ts", "TS2304: no x"),
        ("src/a.ts:3:5 - error TS2304: no x\n\n3 x\n  ~", "src/a.ts", "TS2304: no x"),
        ("# shop/cmd\n./a.go:3:5: no x", "./a.go", "no x"),
        ("a.py:3: error: no x  [name]\nFound 1 error in 1 file", "a.py", "no x  [name]"),
        ("C:\\shop\\a.py:3:5:3:6: error: no x", "C:\\shop\\a.py", "no x"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_error_is_read_once_with_its_place(output, path, message, newline):
    twice = f"{output}\n{output}\n".replace("\n", newline)

    assert errors_in(twice) == [Diagnostic(path, 3, message)]


def test_warnings_and_notes_are_no_errors():
    output = """
error: could not compile `shop`
warning: unused variable
 --> src/a.rs:3:5
a.c:3:5: warning: unused variable
a.py:3: note: see the docs
"""
    assert errors_in(output + json.dumps(REPORT | {"level": "warning"})) == []
