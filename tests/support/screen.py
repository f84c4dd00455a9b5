"""A person at a terminal, who waits for each question before answering it."""

import os
import re
import select
import termios

from support.command import wait_for

_STYLE = re.compile(r"\x1b\[[0-9;]*m")


class Screen:
    def __init__(self, oko, *arguments, **environment):
        self._terminal, theirs = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._process = oko._open(arguments, environment, **streams)
        os.close(theirs)
        self._shown, self._seen = b"", 0

    @property
    def text(self):
        return _STYLE.sub("", self._shown.decode(errors="replace")).replace("\r\n", "\n")

    def until(self, words):
        """Returns what was shown since the last wait, up to these words."""
        while (found := self.text.find(words, self._seen)) < 0:
            assert self._read(), f"it ended without showing {words!r}:\n{self.text}"
        start, self._seen = self._seen, found + len(words)
        return self.text[start : self._seen]

    def answer(self, question, typed):
        shown = self.until(question)
        os.write(self._terminal, f"{typed}\n".encode())
        return shown

    def press(self, question, key):
        """Presses one key, once the command is waiting for one: it discards what came earlier."""
        shown = self.until(question)
        wait_for(lambda: not termios.tcgetattr(self._terminal)[3] & termios.ICANON)
        os.write(self._terminal, key.encode())
        return shown

    def end(self, status=0):
        while self._read():
            pass
        os.close(self._terminal)
        assert self._process.wait(60) == status, self.text
        assert "Traceback" not in self.text
        return self.text[self._seen :]

    def _read(self):
        assert select.select([self._terminal], [], [], 120)[0], f"it is stuck at:\n{self.text}"
        try:
            piece = os.read(self._terminal, 4096)
        except OSError:  # the other end has closed
            return False
        self._shown += piece
        return bool(piece)
