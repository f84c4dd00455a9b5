"""Splitting a shell line into its simple commands, in linear time, whatever the text."""

import re
from dataclasses import dataclass, field
from enum import Enum

SUBSTITUTED = "$()"
"""Stands in a word for the output of a command."""

_DEEPEST = 24
_ARITHMETIC = r"\(\((?:[^()`]|(?<!\$)\([^()`]*+\))*+\)\)"
_PLAIN = r"""[^ \t\r\n;&|()<>'"\\`$]"""
_TOKEN = re.compile(
    rf"""(?:[ \t\r]|\\\n)*+(?:\#[^\n]*+)?
    (?:(?P<redirection>\d*+(?:<<<|<<-?|<[&>]?|>[>|&]?)(?!\()|&>>?)
      |(?P<plain>{_PLAIN}++(?![\\'"`$]))
      |(?P<separator>&&|\|[|&]?|[;&\n])
      |(?P<arithmetic>{_ARITHMETIC})
      |(?P<open>[<>]?\()|(?P<close>\))|(?P<end>\Z)|(?P<word>))""",
    re.VERBOSE,
)
_EXPANSION = rf"""(?P<arithmetic>\${_ARITHMETIC})|(?P<open>\$\()
    |`(?P<backticks>(?:[^`\\]|\\[\s\S])*+)`?"""
_WORD_PART = re.compile(
    rf"""(?P<text>{_PLAIN}++|\$\{{[^{{}}`('"]*+\}}|\$(?![('"]))|'(?P<single>[^']*+)'?
    |(?P<double>\$?")|\\(?P<escaped>[\s\S]?)|\$'(?P<coded>(?:[^'\\]|\\[\s\S])*+)'?|{_EXPANSION}""",
    re.VERBOSE,
)
_QUOTED_PART = re.compile(
    rf"""(?P<text>(?:[^"\\`$]++|\$(?!\()|\\(?![$`"\\\n]))++)|(?P<quote>")
    |\\(?P<escaped>[\s\S])|{_EXPANSION}""",
    re.VERBOSE,
)
_BLANKS = re.compile(r"[ \t]*")
_ESCAPED_IN_BACKTICKS = re.compile(r"\\([$`\\])")
_CODED = re.compile(r"""\\([nt'"\\])""")
_QUOTING = re.compile(r"""['"\\]""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"}
_HEADINGS = {"for", "select", "case", "esac"}


class Subshell(Enum):
    START = "("
    END = ")"


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)
    """Unquoted, and less the keywords and assignments before the program."""
    outputs: list[str] = field(default_factory=list)
    """The files that it is redirected to."""
    input: str = ""
    """Its here-document or here-string."""
    then: str = ""
    """The operator after it, such as `&&`."""
    is_tested: bool = False
    """It follows `if`, `while`, `until` or `!`, or is in a substitution: it may fail unseen."""


class Script:
    """A shell line, read as far as it can be. A substitution comes before its command."""

    def __init__(self, text: str, depth: int = 0) -> None:
        self.steps: list[Command | Subshell] = []
        self.is_plain = True
        """It has no substitution, no open quote, and no redirection except to discard output."""
        self._text, self._at, self._depth = text, 0, depth
        self._documents: list[tuple[Command, str, bool, bool]] = []

    @classmethod
    def of(cls, line: str) -> "Script":
        script = cls(line)
        script._read_commands()
        return script

    def _read_commands(self, *, is_enclosed: bool = False, is_tested: bool = False) -> None:
        command, open_cases = Command(is_tested=is_tested), 0
        while token := _TOKEN.match(self._text, self._at):
            kind, self._at = token.lastgroup or "", token.end()
            words = command.words
            if kind in ("plain", "word"):
                word = token[kind] or self._read_word()
                if words == ["function"]:
                    words.clear()
                elif words or not (word in _KEYWORDS or _ASSIGNMENT.match(word)):
                    open_cases += 0 if words else (word == "case") - (word == "esac")
                    words.append(word)
                elif word in ("if", "elif", "while", "until", "!"):
                    command.is_tested = True
            elif kind == "redirection":
                self._read_redirection(command, token[kind].lstrip("0123456789"))
            elif kind == "arithmetic":
                self.is_plain = False
            elif kind == "open":
                self._read_parentheses(command, token)
            elif kind == "close" and open_cases > 0:
                words.clear()  # they were a pattern
            else:
                command.then = token[kind]
                if words and words[0] in _HEADINGS:
                    words.clear()
                if words or command.outputs or (command.then in ("|", "||", "&") and self.steps):
                    self.steps.append(command)
                if kind == "end" or (kind == "close" and is_enclosed):
                    return
                if command.then == "\n" and self._documents:
                    self._read_documents()
                command = Command(is_tested=is_tested)

    def _read_parentheses(self, command: Command, token: re.Match[str]) -> None:
        before, start = len(self.steps), token.start("open")
        is_substitution = token["open"] != "("
        self._read_subshell(is_tested=is_substitution or command.is_tested)
        if is_substitution:
            self.is_plain = False
            command.words.append(SUBSTITUTED)
        elif self._text[start - 1 : start] == "=":  # an array
            self.is_plain = False
            del self.steps[before:]
        elif len(command.words) == 1:  # a function's name, or `time`
            command.words.clear()

    def _read_subshell(self, *, is_tested: bool) -> None:
        if self._depth >= _DEEPEST:  # what it holds is read as part of the command around it
            self.is_plain = False
            return
        self._depth += 1
        self.steps.append(Subshell.START)
        self._read_commands(is_enclosed=True, is_tested=is_tested)
        self.steps.append(Subshell.END)
        self._depth -= 1

    def _read_redirection(self, command: Command, operator: str) -> None:
        blanks = _BLANKS.match(self._text, self._at)
        start = self._at = blanks.end() if blanks else self._at
        target = self._read_word()
        is_descriptor = operator.endswith("&") and (target.isdigit() or target == "-")
        if ">" in operator and (is_descriptor or target == "/dev/null"):
            return
        self.is_plain = False
        if operator == "<<<":
            command.input = target
        elif operator.startswith("<<"):
            is_quoted = bool(_QUOTING.search(self._text, start, self._at))
            self._documents.append((command, target, is_quoted, operator == "<<-"))
        elif ">" in operator and target and command.words[:1] != ["[["]:
            command.outputs.append(target)

    def _read_documents(self) -> None:
        text, documents, self._documents = self._text, self._documents, []
        for command, delimiter, is_quoted, is_indented in documents:
            lines = []
            while self._at < len(text):
                end = text.find("\n", self._at)
                end = len(text) if end < 0 else end
                line, self._at = text[self._at : end].rstrip("\r"), min(end + 1, len(text))
                if (line := line.lstrip("\t") if is_indented else line) == delimiter:
                    break
                lines.append(line)
            command.input = "\n".join(lines)
            if not is_quoted and self._depth < _DEEPEST:
                body = Script(command.input, self._depth + 1)
                command.input = body._read_quoted(is_document=True)
                self.steps += body.steps

    def _read_word(self) -> str:
        parts = []
        while part := _WORD_PART.match(self._text, self._at):
            kind, self._at = part.lastgroup or "", part.end()
            if kind == "double":
                parts.append(self._read_quoted())
            elif kind == "single":
                self.is_plain &= part.end(kind) < part.end()
                parts.append(part[kind])
            elif kind == "coded":
                self.is_plain = False
                parts.append(_CODED.sub(_decoded, part[kind]))
            else:
                parts.append(self._expanded(kind, part[kind]))
        return "".join(parts)

    def _read_quoted(self, *, is_document: bool = False) -> str:
        parts = []
        while part := _QUOTED_PART.match(self._text, self._at):
            kind, self._at = part.lastgroup or "", part.end()
            if kind == "quote" and not is_document:
                break
            parts.append(self._expanded(kind, part[kind]))
        else:
            self.is_plain = False
        return "".join(parts)

    def _expanded(self, kind: str, text: str) -> str:
        if kind in ("text", "quote", "escaped"):
            return "" if (kind, text) == ("escaped", "\n") else text
        self.is_plain = False
        if kind == "open":
            self._read_subshell(is_tested=True)
        elif kind == "backticks" and self._depth < _DEEPEST:
            inner = Script(_ESCAPED_IN_BACKTICKS.sub(r"\1", text), self._depth + 1)
            inner._read_subshell(is_tested=True)
            self.steps += inner.steps
        return SUBSTITUTED


def _decoded(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])


def simple_commands(line: str) -> list[list[str]] | None:
    """Returns the words of each command, less the keywords and assignments before it.

    Returns None if the line redirects to a file, or can run something that its words do not name.
    """
    script = Script.of(line)
    commands = (step.words for step in script.steps if isinstance(step, Command))
    untimed = (words[1:] if words[:1] == ["time"] else words for words in commands)
    return [words for words in untimed if words] if script.is_plain else None
