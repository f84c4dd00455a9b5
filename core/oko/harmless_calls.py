"""Which tool calls plainly cannot be a one-off repair or a commit. A doubtful one can."""

import posixpath
import re
from dataclasses import dataclass
from typing import Self

from oko.questions.definitions import Definition
from oko.shell import simple_commands

# A call's other arguments follow its command, one on each line.
_ARGUMENT = re.compile(r"\w+: ")
_WORKDIR = re.compile(r"^(?:workdir|cwd): (.+)$", re.MULTILINE)
_EDITED_PATH = re.compile(
    r"^(?:(?:file_?|notebook_|absolute_)?path|target_file|rename|move"
    r"|\*\*\* (?:(?:Add|Update|Delete) File|Move to)): (.+)$",
    re.MULTILINE | re.IGNORECASE,
)
_POLL = re.compile(r"(?:(?:session_id|yield_time_ms|max_output_tokens): \d+\n?|chars: (?:\n|$))+")
_HOME_OR_ABOVE = re.compile(r"(?:/[A-Za-z]:)?(?:/|/root|/(?:home|Users)(?:/[^/]+)?)?")
_SED_WRITES = re.compile(r"(?:^|[/;{\d$\s])[gpI]*[wWe](?:\s|/|$)")


@dataclass(frozen=True)
class HarmlessCalls:
    tools: frozenset[str]
    edit_tools: frozenset[str]
    shell_tools: frozenset[str]
    commands: frozenset[tuple[str, ...]]
    """The words that each starts with."""
    writing_options: list[tuple[str, str]]
    """A program, and an option that makes it write or run something."""

    @classmethod
    def of(cls, definition: Definition) -> Self:
        def names(*keys: str) -> frozenset[str]:
            return frozenset(name.lower() for key in keys for name in definition[key])

        options = (entry.partition(" ") for entry in definition["writing_options"])
        return cls(
            names("read_only_tools", "harmless_tools"),
            names("edit_tools"),
            names("shell_tools"),
            frozenset(tuple(entry.split()) for entry in definition["harmless_commands"]),
            [(program, option) for program, _, option in options],
        )

    def includes(self, tool: str | None, text: str, directory: str | None) -> bool:
        """Whether the call only reads, builds, or edits files in the session's directory."""
        tool = (tool or "").lower()
        if tool in self.tools:
            return True
        if tool in self.edit_tools:
            return _edits_only_inside(text, directory)
        if tool in self.shell_tools:
            commands = simple_commands(_command_of(text))
            return commands is not None and all(map(self._only_reads, commands))
        return tool == "write_stdin" and bool(_POLL.fullmatch(text))

    def _only_reads(self, words: list[str]) -> bool:
        program, *arguments = words
        while program == "git" and arguments[:1] in (["-C"], ["--no-pager"]):
            arguments = arguments[2 if arguments[0] == "-C" else 1 :]
        if program == "sed" and any(map(_SED_WRITES.search, arguments)):
            return False
        options = (option for own, option in self.writing_options if own == program)
        if any(_gives(argument, option) for option in options for argument in arguments):
            return False
        starts = ((program, *arguments[:count]) for count in range(min(len(arguments), 6) + 1))
        return not self.commands.isdisjoint(starts)


def _command_of(text: str) -> str:
    lines = text.split("\n")
    while len(lines) > 1 and _ARGUMENT.match(lines[-1]):
        lines.pop()
    return "\n".join(lines)


def _gives(argument: str, option: str) -> bool:
    """Whether the argument is this option. A short one can end a group, as in `-Ei`."""
    is_short = len(option) == len("-i")
    ends_group = is_short and re.match(rf"-[A-Za-z]+{re.escape(option[1])}\b", argument)
    return argument.startswith(option) or bool(ends_group)


def _edits_only_inside(text: str, directory: str | None) -> bool:
    root = _resolved("/", directory or "/unknown directory")
    # In a session that started in the home, every dotfile would count as the project's.
    if _HOME_OR_ABOVE.fullmatch(root):
        return False
    start = _resolved(root, next(iter(_WORKDIR.findall(text)), "."))
    paths = [_resolved(start, path) for path in _EDITED_PATH.findall(text)]
    return bool(paths) and all(
        path.startswith(f"{root}/") and ".git" not in path.removeprefix(root).split("/")
        for path in paths
    )


def _resolved(start: str, path: str) -> str:
    """Joins the two. A path from a drive, the home, a variable or a URL is taken as absolute."""
    path = path.strip().replace("\\", "/")
    if re.match(r"[~$%]|\w+:", path):
        path = f"/{path}"
    return posixpath.normpath(posixpath.join(start, path))
