"""Splitting a shell line into its simple commands, where that can be done with certainty."""

import re
import shlex

_DISCARDED_OUTPUT = r"(?:\d?>>?|&>)[ ]*/dev/null(?![^\s;&|)])|\d?>&\d(?![^\s;&|)])"
# Substitutions, here-documents and redirections to a file match none of these.
_TOKEN = re.compile(
    rf"""(?P<skipped>[ \t\r]+|\\\n|\#[^\n]*|{_DISCARDED_OUTPUT})
        |(?P<separator>[;&|\n()])
        |(?P<word>(?:'[^']*+'|"(?:[^"\\`$]|\\[\s\S]|\$(?!\())*+"|\\.|\$(?![('])
                  |[^\s;&|()<>'"\\`$])++)""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "time", "!"}


def simple_commands(line: str) -> list[list[str]] | None:
    """Returns the words of each command, less the keywords and assignments before it.

    Returns None if the line redirects to a file, or can run something that its words do not name.
    """
    commands: list[list[str]] = [[]]
    position = 0
    while position < len(line):
        if not (token := _TOKEN.match(line, position)):
            return None
        position, word = token.end(), token["word"]
        if token["separator"]:
            commands.append([])
        elif word and (commands[-1] or not (word in _KEYWORDS or _ASSIGNMENT.match(word))):
            commands[-1] += shlex.split(word)
    return [words for words in commands if words and words[0] != "for"]
