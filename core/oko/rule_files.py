"""An agent's instruction file, and the one block in it that is Oko's."""

import difflib
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oko.masking import mask
from oko.refusals import Refusal
from oko.text import printable

AGENTS, CLAUDE = "AGENTS.md", "CLAUDE.md"
RULE_CHARACTERS = 300

_BEGIN, _END = "<!-- oko:lessons:begin -->", "<!-- oko:lessons:end -->"
_HEADING = "## Lessons"
_IMPORT = re.compile(r"(?<!\S)@([\w./-]{1,200}\.md)\b")
_BULLET = re.compile(r"[ \t>]*(?:[-*+]|\d{1,9}[.)])[ \t]+")
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)")
_READ_AS_IMPORT = re.compile(r"(?<![^\W_])@[\w.~/\\-]\S*")
_SENTENCE_BREAK = re.compile(r"[.!?;] ")
_MOST_WRAPPED_LINES = 30
_MOST_BYTES, _MOST_IMPORTS = 1 << 20, 20


@dataclass(frozen=True)
class RuleFile:
    path: Path
    text: str
    """It encodes to the file's very bytes, byte order mark and line ends included."""
    exists: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if not path.exists():
                return cls(path, "", False)
            if not path.is_file() or path.stat().st_size > _MOST_BYTES:
                raise Refusal(f"{path} is not a file of at most 1 MiB; name another with --file")
            return cls(path, path.read_bytes().decode(), True)
        except UnicodeDecodeError:
            raise Refusal(f"{path} is not UTF-8; save it as UTF-8, as agents read it") from None
        except OSError as error:
            raise Refusal(f"{path} cannot be read: {error.strerror}") from None

    @property
    def digest(self) -> str:
        """A hash of the contents and the real path, since a link can replace the file."""
        state = f"{os.path.realpath(self.path)} {self.exists} {self.text}"
        return hashlib.sha256(state.encode(errors="replace")).hexdigest()

    def with_rule(self, rule: str, mark: str) -> "RuleFile":
        newline, line = self._newline, f"- {rule} <!-- oko:{mark} -->"
        if end := self._block_end():
            text = self.text[: end.start()] + line + newline + self.text[end.start() :]
        else:
            block = newline.join((_BEGIN, _HEADING, "", line, _END))
            # It ends as the file did, so that taking it out can restore the file.
            is_ended = self.text.endswith("\n") or not self.text
            ended = self.text if is_ended else self.text + newline
            text = (ended + newline if ended else "") + block + (newline if is_ended else "")
        return RuleFile(self.path, text, True)

    def has_rule(self, mark: str) -> bool:
        return f"<!-- oko:{mark} -->" in self.text

    def states(self, rule: str) -> bool:
        """Whether one of its lines is that rule, whoever wrote it."""
        lines = re.sub(r"\ufeff|<!-- oko:\w+ -->", "", self.text).splitlines()
        return _words(rule).casefold() in (_words(line).casefold() for line in lines)

    def wording(self, mark: str, rule: str) -> str | None:
        """The rule's words as they stand now, or None if they cannot be told from the user's."""
        return next((words for _, _, words in self._items(mark, rule)), None)

    def without_rule(self, mark: str, rule: str = "") -> "RuleFile":
        """The file without that rule, and without the block if it was the last.

        A rule that cannot be told from the user's own text stays.
        """
        text = self.text
        for start, end, words in reversed([*self._items(mark, rule)]):
            if not (rule and _says_more(words, rule)):
                text = text[:start] + text[end:]
        if text != self.text:
            empty = rf"{_BEGIN}\s+{_HEADING}\s+{_END}"
            text = re.sub(rf"(?m)(?:^\r?\n)?{empty}\r?\n|(\r?\n)\1{empty}\Z", "", text, count=1)
        return RuleFile(self.path, text, self.exists)

    def diff(self, changed: "RuleFile") -> str:
        """A unified diff without context lines, which could hold the file's secrets."""
        before = str(self.path) if self.exists else "/dev/null"
        old, new = self.text.splitlines(), changed.text.splitlines()
        return "\n".join(difflib.unified_diff(old, new, before, str(self.path), n=0, lineterm=""))

    def replace_with(self, changed: "RuleFile") -> None:
        """Writes the file atomically, keeping its links and mode. Refuses if it has changed."""
        real = Path(os.path.realpath(self.path))
        try:
            if self.exists and not real.stat().st_mode & 0o200:
                raise Refusal(f"{self.path} is read-only; make it writable, and try again")
            with tempfile.TemporaryDirectory(prefix=".oko-", dir=real.parent) as folder:
                draft = Path(folder, real.name)
                draft.write_bytes(changed.text.encode())
                if self.exists:
                    shutil.copymode(real, draft)
                owner = (real if self.exists else real.parent).stat()
                with suppress(PermissionError):
                    os.chown(draft, owner.st_uid, owner.st_gid)
                if RuleFile.read(self.path) != self:
                    raise Refusal(f"{self.path} changed just now, and was left as it is")
                if not changed.exists:
                    real.unlink()
                elif self.exists and real.stat().st_nlink > 1:  # a rename would break hard links
                    shutil.copyfile(draft, real)
                else:
                    draft.replace(real)
        except OSError as error:
            raise Refusal(f"{self.path} cannot be written: {error.strerror}") from None

    def _items(self, mark: str, rule: str) -> Iterator[tuple[int, int, str]]:
        """Yields the start, the end and the words of each item that ends in the mark."""
        lines = [*re.finditer(r"[^\n\ufeff][^\n]*\n?|\n", self.text)]
        for last, line in enumerate(lines):
            said, comment, rest = line[0].partition(f"<!-- oko:{mark} -->")
            if not comment or rest.strip():
                continue
            if _BULLET.match(said):
                yield line.start(), line.end(), _words(said)
                continue
            # A formatter may have wrapped it. The lines above are Oko's only if they spell it.
            for first in reversed(lines[max(0, last - _MOST_WRAPPED_LINES) : last + 1]):
                if _words(self.text[first.start() : line.start()] + said) == rule:
                    yield first.start(), line.end(), rule
                    break

    @property
    def _newline(self) -> str:
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def _block_end(self) -> re.Match[str] | None:
        begins, ends = (
            [*re.finditer(rf"(?m)^\ufeff?{marker}[ \t\r]*$", self.text)]
            for marker in (_BEGIN, _END)
        )
        if not (begins or ends):
            return None
        if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
            raise Refusal(f"{self.path} must have {_BEGIN} and then {_END}, once each; mend it")
        return ends[0]


def replace_all(edits: Sequence[tuple[RuleFile, RuleFile]]) -> None:
    """Replaces each file with its changed form. If one is refused, the others are put back."""
    with ExitStack() as undoing:
        for file, changed in edits:
            file.replace_with(changed)
            undoing.callback(changed.replace_with, file)
        undoing.pop_all()


def checked_rule(text: str) -> str:
    """`typed_rule` for a model's words, which are masked first."""
    return typed_rule(mask(" ".join(text.split())))


def typed_rule(text: str) -> str:
    """Returns the rule as one line. Refuses one that could leave its block or pull in a file."""
    rule = _words(text)
    if not 0 < len(rule) <= RULE_CHARACTERS:
        raise Refusal(f"a rule is one line of 1 to {RULE_CHARACTERS} characters")
    if "<!--" in rule or "-->" in rule or printable(rule) != rule or not rule.isprintable():
        raise Refusal("a rule holds no HTML comment and no invisible character")
    if imported := _READ_AS_IMPORT.search(_CODE_SPAN.sub(" ", rule)):
        raise Refusal(f"an agent would import {imported[0]} as a file; put it in backticks")
    return rule


def files_of(checkout: Path, runtimes: set[str]) -> list[RuleFile]:
    """The checkout's instruction files and their imports. The first is the one for a new rule."""
    nested = checkout / ".claude" / CLAUDE
    paths = [checkout / AGENTS, checkout / CLAUDE, *([nested] if nested.exists() else [])]
    for path in paths:
        if not _is_inside(path, checkout):
            raise Refusal(f"{path} is a link to a file outside its checkout; name one with --file")
    agents, *of_claude = map(RuleFile.read, paths)
    claude = next((file for file in of_claude if file.exists), of_claude[0])
    if agents.exists != claude.exists:
        is_for_claude = claude.exists
    else:
        is_for_claude = runtimes == {"claude"} and f"@{AGENTS}" not in claude.text
    found = [claude if is_for_claude else agents, agents, *of_claude]
    named = (file.path.parent / name for file in found for name in _IMPORT.findall(file.text))
    imported = [path for path in named if _is_inside(path, checkout) and path.is_file()]
    return [*found, *map(RuleFile.read, imported[:_MOST_IMPORTS])]


def _words(item: str) -> str:
    bullet = _BULLET.match(item)
    return " ".join(item[bullet.end() if bullet else 0 :].split())


def _says_more(words: str, rule: str) -> bool:
    """Whether an item has words around the rule's, or more sentences than the rule had."""
    said, own = (" ".join(re.findall(r"\w+", text.casefold())) for text in (words, rule))
    has_more_sentences = len(_SENTENCE_BREAK.findall(words)) > len(_SENTENCE_BREAK.findall(rule))
    return said != own and (own in said or has_more_sentences)


def _is_inside(path: Path, checkout: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(checkout.resolve())
