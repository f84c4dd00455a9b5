"""What one tool call runs and edits, whether a hook reports it or the store holds it."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from oko.guards.edits import Edit, may_write, patched, resolved, written_by
from oko.guards.wrappers import wrapped_commands, wrapped_line
from oko.shell import Command, Script, Subshell

SHELL_TOOLS = frozenset(
    [
        "bash",
        "shell",
        "exec_command",
        "shell_command",
        "local_shell",
        "execute",
        "run_shell_command",
        "run_terminal_cmd",
        "run_terminal_command_v2",
    ]
)
PATCH_TOOLS = frozenset(["apply_patch", "applypatch", "patch"])
EDIT_TOOLS = frozenset(
    [
        "edit",
        "multiedit",
        "write",
        "notebookedit",
        "create",
        "writefile",
        "write_file",
        "edit_file",
        "edit_file_v2",
        "replace",
        "strreplace",
        "strreplacefile",
        "search_replace",
        "delete",
        "delete_file",
    ]
)
ACTING_TOOLS = SHELL_TOOLS | PATCH_TOOLS | EDIT_TOOLS
"""In lower case. No guard matches a call of any other tool."""

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
_DIRECTORY_KEYS = ("workdir", "cwd", "dir_path", "working_directory")
_STORED_ARGUMENT = re.compile(r"(\w+): (.*)")
_DEEPEST = 12


@dataclass(slots=True)
class Run:
    words: list[str]
    edits: list[Edit]
    is_proven: bool
    """The call cannot succeed unless this command did."""
    directory: str | None = None
    whole: Sequence[str] = ()
    """Its words, after those of the commands that wrap it."""


@dataclass(slots=True)
class Act:
    directory: str | None = None
    """The session's, whose checkout a glob is relative to."""
    start: str | None = None
    """Where the call began."""
    line: str = ""
    files: tuple[Edit, ...] = ()
    """What an edit tool changes."""
    is_background: bool = False
    _runs: list[Run] | None = field(default=None, init=False, compare=False, repr=False)

    @property
    def runs(self) -> list[Run]:
        """Its commands in order. One that wraps another comes before it."""
        if self.files:
            return [Run([], _from(self.start, list(self.files)), is_proven=False)]
        if self._runs is None:
            self._runs = list(_runs_of(self.line, self.start, not self.is_background, 0))
        return self._runs

    @property
    def commands(self) -> list[list[str]]:
        return [run.words for run in self.runs if run.words]

    @property
    def edits(self) -> list[Edit]:
        return [edit for run in self.runs for edit in run.edits] if self.may_edit else []

    @property
    def may_edit(self) -> bool:
        return bool(self.files) or may_write(self.unquoted)

    @property
    def unquoted(self) -> str:
        """A word that is not in this is in no command, which spares reading most lines."""
        bare = self.line.replace("\\\n", "").replace("\\", "")
        return bare.replace("'", "").replace('"', "")


def act_of(tool_name: object, tool_input: object, cwd: object) -> Act:
    """Reads a hook event's call. Anything of an unexpected form does nothing."""
    tool = tool_name.lower() if isinstance(tool_name, str) else ""
    given = tool_input if isinstance(tool_input, dict) else {"command": tool_input}
    directory = resolved(None, cwd) if isinstance(cwd, str) else None
    named = _first(given, _DIRECTORY_KEYS)
    start = resolved(directory, named) if named else directory
    if tool in SHELL_TOOLS:
        line = given.get("command") or given.get("cmd")
        line = shlex.join(map(str, line)) if isinstance(line, list) else line
        is_background = given.get("run_in_background", given.get("is_background")) in (True, "true")
        return Act(directory, start, line if isinstance(line, str) else "", (), is_background)
    if tool in PATCH_TOOLS:
        texts = (text for text in given.values() if isinstance(text, str))
        return Act(directory, start, files=tuple(edit for text in texts for edit in patched(text)))
    path = _first(given, _PATH_KEYS) if tool in EDIT_TOOLS else None
    return Act(directory, start, files=(Edit(path),) if path else ())


def act_of_stored(tool_name: str | None, text: str, directory: str | None) -> Act:
    """Reads a stored call: any command as it was typed, then a line for each other argument."""
    given = {}
    if (tool_name or "").lower() in EDIT_TOOLS:
        for key in _PATH_KEYS:
            if (at := f"\n{text}".find(f"\n{key}: ")) >= 0:
                given[key] = text[at + len(key) + 2 :].partition("\n")[0]
                break
        return act_of(tool_name, given, directory)
    end = len(text)
    while (at := text.rfind("\n", 0, end)) >= 0:
        if not (argument := _STORED_ARGUMENT.fullmatch(text, at + 1, end)):
            break
        given[argument[1]], end = argument[2], at
    return act_of(tool_name, given | {"command": text[:end]}, directory)


def _first(given: Mapping[object, object], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if (value := given.get(key)) and isinstance(value, str):
            return value
    return None


def _from(directory: str | None, edits: list[Edit]) -> list[Edit]:
    paths = ((resolved(directory, edit.path), edit.is_tree) for edit in edits)
    return [Edit(path, is_tree) for path, is_tree in paths if path]


def _runs_of(line: str, directory: str | None, is_proven: bool, depth: int) -> Iterator[Run]:
    steps, outer = Script.of(line).steps, []
    proven = _proven([step for step in steps if isinstance(step, Command)])
    for step in steps:
        if step is Subshell.START:
            outer.append(directory)
        elif step is Subshell.END:
            directory = outer.pop()
        else:
            is_own_proven = proven.pop() and is_proven
            if step.outputs:
                yield Run([], _from(directory, [*map(Edit, step.outputs)]), is_proven=False)
            yield from _unwrapped(step.words, step.words, step, directory, is_own_proven, depth)
            if step.words and step.words[0] in ("cd", "pushd", "popd"):
                named = [word for word in step.words[1:] if word not in ("-P", "-L", "--")]
                is_known = step.words[0] != "popd" and named != ["-"]
                directory = resolved(directory, named[0] if named else "~") if is_known else None


def _unwrapped(
    words: list[str],
    whole: list[str],
    command: Command,
    directory: str | None,
    is_proven: bool,
    depth: int,
) -> Iterator[Run]:
    if not words or depth > _DEEPEST:
        return
    edits = written_by(words, command.input)
    yield Run(words, edits and _from(directory, edits), is_proven, directory, whole)
    if line := wrapped_line(words, command):
        yield from _runs_of(line, directory, is_proven, depth + 1)
    inner = wrapped_commands(words)
    for each in inner:
        # Several commands cannot all read the one here-document.
        reader = command if len(inner) == 1 else Command()
        yield from _unwrapped(each, whole, reader, directory, is_proven, depth + 1)


def _proven(commands: list[Command]) -> list[bool]:
    """For each command from the last to the first, whether its failure would fail the line."""
    settings = [word for each in commands if each.words[:1] == ["set"] for word in each.words]
    passing_on = {"&&", ")", ""}
    if "pipefail" in settings:
        passing_on |= {"|", "|&"}
    if any(word.startswith("-") and "e" in word for word in settings):
        passing_on |= {";", "\n"}
    found, reaches_end = [], True
    for at in reversed(range(len(commands))):
        command = commands[at]
        if not command.is_tested:
            ends_line = at == len(commands) - 1 and command.then in (";", "\n")
            reaches_end &= command.then in passing_on or ends_line
        is_fallback = at > 0 and commands[at - 1].then == "||"
        found.append(reaches_end and not command.is_tested and not is_fallback)
    return found
