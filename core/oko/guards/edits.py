"""The paths that a patch or a plain shell command changes."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from oko.guards.commands import git_subcommand_at, program_of

_WRITERS = frozenset(b"rm mv cp tee touch truncate unlink apply_patch perl".split())
_REDIRECTS = re.compile(r">(?!&\d|>? ?/dev/null)").search
_WORD_BREAKS = bytes.maketrans(b";&|()<`/$", b" " * 9)
_PATCHED = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)")
_IN_PLACE = re.compile(r"-[0-9Eanprsuwlz]*+i|--in-place")
_GIVES_SCRIPT = re.compile(r"-[0-9Eanprsuwlz]*[ef]|--expression|--file")
_VALUED = {"touch": ("-d", "-r", "-t"), "truncate": ("-s", "-r"), "cp": ("-t",), "mv": ("-t",)}
# Past these, a line of many `cd`s would take the square of its length.
_LONGEST_PATH, _MOST_FOLDERS = 4096, 64


class Edit(NamedTuple):
    path: str
    is_tree: bool = False
    """Whatever is under it goes too."""


@lru_cache(maxsize=4096)
def resolved(directory: str | None, path: str) -> str | None:
    """The path with no `..`, from the root or from `~`. None if it depends on what is unknown."""
    path = re.sub(r"^\$(?:HOME|\{HOME\})(?=/|$)", "~", path) if path.startswith("$") else path
    if path[1:3] in (":\\", ":/"):
        path = "/" + path
    if path.startswith("/") and path[2:3] == ":":
        path = path.replace("\\", "/")
    if not path or path.startswith("$"):
        return None
    if not path.startswith(("/", "~/")) and path != "~":
        if directory is None:
            return None
        path = f"{directory}/{path}"
    path = posixpath.normpath(path.replace("//", "/"))
    return path if len(path) <= _LONGEST_PATH and path.count("/") <= _MOST_FOLDERS else None


def may_write(line: str) -> bool:
    """True of every line that edits, once its quotes are removed. Most lines only read."""
    if _REDIRECTS(line) or ("sed" in line and _IN_PLACE.search(line)):
        return True
    words = line.encode(errors="replace").translate(_WORD_BREAKS).split()
    return not _WRITERS.isdisjoint(words)


def patched(patch: str) -> list[Edit]:
    return [Edit(path.strip()) for path in _PATCHED.findall(f"\n{patch}")]


def written_by(words: list[str], given: str) -> list[Edit]:
    """What the command changes, apart from its redirections. `given` is its here-document."""
    program, arguments = program_of(words[0]), words[1:]
    if program == "git":
        at = git_subcommand_at(words)
        if words[at : at + 1] not in (["rm"], ["mv"]) or {"--cached", "-n"} & set(words):
            return []
        folder = words[2][:_LONGEST_PATH] if words[1] == "-C" else ""
        edits = written_by(words[at:], given)
        return [edit._replace(path=posixpath.join(folder, edit.path)) for edit in edits]
    if program == "apply_patch":
        return patched("\n".join([given, *arguments]))
    if program in ("sed", "perl"):
        return _edited_in_place(arguments)
    if program not in ("rm", "unlink", "tee", "touch", "truncate", "cp", "mv"):
        return []
    valued = _VALUED.get(program, ())
    pairs = list(zip(words, arguments, strict=False))
    paths = [word for before, word in pairs if not word.startswith("-") and before not in valued]
    if program not in ("cp", "mv"):
        return [Edit(path, is_tree=program == "rm") for path in paths]
    *sources, target = paths + [f"{word}/" for before, word in pairs if before == "-t"][:1] or [""]
    edits = [Edit(source, is_tree=True) for source in sources if program == "mv"]
    if len(target) > _LONGEST_PATH:
        return edits
    if len(sources) > 1 or target.endswith(("/", ".")):
        return edits + [Edit(f"{target}/{posixpath.basename(source)}") for source in sources]
    return edits + [Edit(target)] * len(sources)


def _edited_in_place(arguments: list[str]) -> list[Edit]:
    if not any(map(_IN_PLACE.match, arguments)):
        return []
    paths, has_script, rest = [], False, iter(arguments)
    for word in rest:
        if _GIVES_SCRIPT.fullmatch(word):
            has_script = next(rest, None) is not None
        elif word and not word.startswith("-"):
            paths.append(word)
    return [Edit(path) for path in paths[0 if has_script else 1 :]]
