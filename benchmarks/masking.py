"""Masking: its speed on the texts of a folder of JSONL transcripts, and its growth on hostile text.

python benchmarks/masking.py [FOLDER]
"""

import json
import sys
import time
from pathlib import Path

from oko.masking import mask

SIZE = 50_000
HOSTILE = [
    *("eyJaaaaaaaa-", "eyJaaaaaaaa.", "sk-", "sk-ant-a-", "SG.aaaaaaaaaaaaaaaaaaaa", "re_", "hvs."),
    *("key", "key=", "token:", 'password="', 'password=\\"', "password=a.b(", "password: |\n "),
    *("PASS=hunter2 ", "password" + " " * 70, "\\", "key\\", "://a:", "://a:@", "://", "curl "),
    *("curl -u ", "mysql -p'", "login;a", "Bearer ", "cookie:a=", "Authorization:", "--pass "),
    *("-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----" + "a" * 900, "machine a "),
    *("\x1b[0m", "\x1b[0mPASS=hunter2 ", "\\u0041", "[masked:", "[masked:token:1:0123abcd]", "é"),
]


def seconds(texts):
    rounds = []
    for _ in range(3):
        started = time.process_time()
        for text in texts:
            mask(text)
        rounds.append(time.process_time() - started)
    return min(rounds)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


def texts_in(folder):
    """Every string with a space in it, which leaves out ids and images."""
    for path in sorted(folder.rglob("*.jsonl")):
        for line in path.read_bytes().splitlines():
            try:
                yield from (text for text in strings(json.loads(line)) if " " in text)
            except ValueError:
                continue


def growth(piece):
    """How many times longer ten times the text takes, and the longer text's MB/s."""
    small, large = (seconds([piece * (size // len(piece))]) for size in (SIZE // 10, SIZE))
    return large / small, SIZE / large / 1e6


if __name__ == "__main__":
    if len(sys.argv) > 1:
        texts = list(texts_in(Path(sys.argv[1])))
        size = sum(len(text.encode(errors="replace")) for text in texts) / 1e6
        print(f"{len(texts):,} texts, {size:.1f} MB: {size / seconds(texts):.0f} MB/s")
    for (times, speed), piece in sorted(((growth(each), each) for each in HOSTILE), reverse=True):
        print(f"{times:5.1f} times as long, {speed:7.2f} MB/s  {piece[:40]!r}")
