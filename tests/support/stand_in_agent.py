"""A stand-in for Claude Code or Codex, which prints what the real one was seen to print.

`agent_outputs.json` holds that output, less the records and fields that Oko does not read.
"""

import json
import re
import shlex
import sys
from pathlib import Path

_RECORDED = json.loads(Path(__file__).with_name("agent_outputs.json").read_text())
_RESETS = {"claude": r'"resetsAt": (\d+)', "codex": r"again at (.+?[AP]M)"}
_SCRIPT = """#!/bin/sh
PATH=/usr/bin:/bin
at={folder}
echo "$1" >> "$at/starts"
case $1 in
    auth|login) name=status ;;
    debug) name=models ;;
    *) name=answer; tee "$at/prompt" > "$at/prompt-$$"; env > "$at/environment"
       ls -A > "$at/listing"; echo "$PWD" > "$at/directory" ;;
esac
. "$at/$name"
"""
_FORWARD = """
import json, socket, sys
schema = json.loads(sys.argv[sys.argv.index("--json-schema") + 1])
named = {"json_schema": {"name": schema["title"], "schema": schema}}
body = json.dumps({"messages": [{"content": sys.stdin.read()}], "response_format": named})
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.sendall(f"POST / HTTP/1.0\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}".encode())
    head, _, reply = server.makefile(newline="").read().partition("\\r\\n\\r\\n")
status = int(head.split()[1])
text = json.loads(reply)["choices"][0]["message"]["content"] if status == 200 else reply
usage = {"opus": {"inputTokens": 100, "outputTokens": 10}}
result = {"type": "result", "is_error": status != 200, "result": text, "modelUsage": usage}
print(json.dumps(result | {"api_error_status": status}))
"""


def recorded(program, case):
    return _RECORDED[program][case]


class StandIn:
    def __init__(self, folder, program):
        self.folder, self.program = folder, program
        self.path = folder / "bin" / program
        self.path.parent.mkdir(parents=True)
        self.path.write_text(_SCRIPT.format(folder=shlex.quote(str(folder))))
        self.path.chmod(0o755)
        self.replays("answer")
        if program == "codex":
            self.replays("models", to="models")
        self.replays("signed in" if program == "claude" else "signed out", to="status")

    def replays(self, case, changes=(), to="answer"):
        """Prints the recorded output, with each of the changes to its text."""
        ran = recorded(self.program, case)
        output = "\n".join(json.dumps(record, ensure_ascii=False) for record in ran["output"])
        for old, new in dict(changes).items():
            assert old in output
            output = output.replace(old, new)
        printed = f"printf '%s\\n' {shlex.quote(output)}"
        self.does(f"{printed}; echo {shlex.quote(ran['errors'])} >&2; exit {ran['status']}", to)

    def runs_out_until(self, reset):
        [written] = re.findall(
            _RESETS[self.program], json.dumps(recorded(self.program, "usage limit"))
        )[:1]
        as_prose = f"{reset:%b} {reset.day}th, {reset:%Y %I:%M %p}"
        new = str(int(reset.timestamp())) if self.program == "claude" else as_prose
        self.replays("usage limit", {written: new})

    def forwards_to(self, server):
        """Answers as Claude Code would if the scripted model were behind it."""
        command = shlex.join([sys.executable, "-IS", "-c", _FORWARD, str(server.server_port)])
        self.does(f'exec {command} "$@" < "$at/prompt-$$"')

    def does(self, script, to="answer"):
        (self.folder / to).write_text(script)

    def saw(self, name):
        """The last call's `prompt`, `environment`, `directory` or `listing`, or all `starts`."""
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    @property
    def calls(self):
        return sum(start in ("-p", "exec") for start in self.saw("starts").split())
