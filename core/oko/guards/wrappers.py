"""The commands that run other commands: `sudo`, `xargs`, `bash -c` and their like."""

import re
from itertools import takewhile

from oko.guards.commands import program_of
from oko.shell import Command

# Each with its options that take a value.
_WRAPPERS = {
    name: frozenset(valued.split())
    for name, valued in {
        "builtin": "",
        "bundle exec": "",
        "bunx": "",
        "caffeinate": "-t -w",
        "command": "",
        "doas": "-u",
        "env": "-u -C --unset --chdir",
        "exec": "-a",
        "nice": "-n --adjustment",
        "nohup": "",
        "npx": "-p --package",
        "pipenv run": "",
        "pnpm exec": "",
        "poetry run": "",
        "setsid": "",
        "stdbuf": "-i -o -e",
        "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
        "time": "-f -o",
        "timeout": "-k -s --kill-after --signal",
        "uv run": "-p --python --with --extra --group --project --directory --package --env-file",
        "uvx": "-p --python --with --from",
        "xargs": "-a -d -E -I -J -L -n -P -s --max-args --max-procs --delimiter --arg-file",
    }.items()
}
_SHELLS = {"bash", "sh", "zsh", "dash", "ksh"}
_PYTHON = re.compile(r"python[\d.]*")
_ASSIGNMENT = re.compile(r"\w+=")


def wrapped_commands(words: list[str]) -> list[list[str]]:
    """Returns the commands that this one runs from its own arguments."""
    program = program_of(words[0])
    if program == "find":
        rest = iter(words)
        return [
            list(takewhile(lambda each: each not in (";", "+"), rest))
            for word in rest
            if word in ("-exec", "-execdir")
        ]
    if words[1:2] == ["-m"] and _PYTHON.fullmatch(program):
        return [words[2:]]
    at = 1 if program in _WRAPPERS else 2
    valued = _WRAPPERS.get(" ".join([program, *words[1:at]]))
    if valued is None or (program == "command" and words[1:2] in (["-v"], ["-V"])):
        return []
    while at < len(words) and (words[at].startswith("-") or _ASSIGNMENT.match(words[at])):
        at += 2 if words[at] in valued else 1
    return [words[at + (program == "timeout") :]]


def wrapped_line(words: list[str], command: Command) -> str | None:
    """Returns the shell line that `eval` or a shell is given to run."""
    program = program_of(words[0])
    if program == "eval":
        return " ".join(words[1:])
    if program not in _SHELLS:
        return None
    at, letters = 1, set[str]()
    while at < len(words) and words[at].startswith(("-", "+")):
        short = "" if words[at].startswith("--") else words[at]
        letters.update(short)
        at += 2 if short.endswith(("o", "O")) else 1
    if "n" in letters:  # it only checks the syntax
        return None
    if "c" in letters:
        return words[at] if at < len(words) else None
    return command.input if at >= len(words) or "s" in letters else None
