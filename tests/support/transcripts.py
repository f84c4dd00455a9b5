"""Made-up transcripts, written as each runtime writes its own."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

from oko.events import Sender

LONG_AGO = datetime(2025, 3, 1, 9, tzinfo=UTC)


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def operator_texts(transcript):
    return [event.text for event in transcript.events() if event.sender is Sender.OPERATOR]


class Writer:
    """Collects records, each five seconds after the last. Methods can be chained."""

    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO):
        self.session, self.directory, self.now, self.records = session, directory, start, []

    def tick(self, seconds=5):
        self.now += timedelta(seconds=seconds)
        return stamp(self.now)

    def raw(self, record):
        self.records.append(record)
        return self

    def turn(self, words, answer="Done."):
        return self.user(words).agent(answer)

    def turns(self, count):
        for number in range(1, count + 1):
            self.turn(f"Request {number} of {self.session}", f"Answer {number}")
        return self

    def data(self):
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in self.records)
        return "".join(lines).encode()

    def write(self, home, data=None):
        path = home / self.place()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data() if data is None else data)
        return path


class Claude(Writer):
    def place(self):
        return f".claude/projects/-work-shop/{self.session}.jsonl"

    def record(self, kind, **fields):
        common = {"sessionId": self.session, "cwd": self.directory, "timestamp": self.tick()}
        uuid = f"{self.session}-{len(self.records)}"
        return self.raw({"type": kind, "uuid": uuid, **common, **fields})

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def agent(self, text, model="claude-test"):
        content = [{"type": "text", "text": text}] if isinstance(text, str) else text
        message = {"role": "assistant", "model": model, "content": content}
        return self.record("assistant", message=message)

    def call(self, command, output="", failed=False, beside=(), tool="Bash", **fields):
        call_id = f"toolu_{len(self.records)}"
        arguments = {"command": command} if isinstance(command, str) else command
        self.agent([{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        texts = [{"type": "text", "text": text} for text in beside]
        return self.user([result | {"is_error": failed}, *texts], **fields)


class Codex(Writer):
    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, **header):
        super().__init__(session, directory, start)
        self.record("session_meta", id=session, cwd=directory, **header)
        self.record("turn_context", cwd=directory, model="gpt-test")

    def place(self):
        return f".codex/sessions/2025/03/01/rollout-2025-03-01T09-00-00-{self.session}.jsonl"

    def record(self, kind, seconds=5, **payload):
        return self.raw({"timestamp": self.tick(seconds), "type": kind, "payload": payload})

    def sent(self, *texts, role="user"):
        content = [{"type": "input_text", "text": text} for text in texts]
        return self.record("response_item", type="message", role=role, content=content)

    def user(self, words):
        return self.sent(words).record("event_msg", 0, type="user_message", message=words)

    def agent(self, text):
        content = [{"type": "output_text", "text": text}]
        return self.record("response_item", type="message", role="assistant", content=content)

    def call(self, command, output="", code=0):
        call = {"call_id": f"call_{len(self.records)}"}
        arguments = json.dumps({"command": ["bash", "-lc", command]})
        self.record(
            "response_item", type="function_call", name="shell", arguments=arguments, **call
        )
        output = f"Exit code: {code}\nWall time: 0.1 seconds\nOutput:\n{output}"
        return self.record("response_item", type="function_call_output", output=output, **call)


class Lake(Writer):
    """One conversation of Transcript Lake's `exports/oko`."""

    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, runtime="claude"):
        super().__init__(session, directory, start)
        self.runtime = runtime

    def place(self):
        name = hashlib.sha256(f"{self.runtime}\n{self.session}".encode()).hexdigest()
        return f".transcript-lake/exports/oko/runtime={self.runtime}/{name}.jsonl"

    def row(self, kind, text, seconds=5, tool_name=None, model=None, **extra):
        return self.raw(
            {
                "lake_schema": "oko-import-v1",
                "uuid": f"{len(self.records):032x}",
                "ts": self.tick(seconds),
                "runtime": self.runtime,
                "session_id": self.session,
                "project": self.directory,
                "event_type": kind,
                "text": text,
                "tool_name": tool_name,
                "model": model,
                "extra": {"source_stem_hash": "own-file"} | extra,
            }
        )

    def user(self, words, seconds=5, **extra):
        return self.row("user", words, seconds, **extra)

    def agent(self, text, seconds=5):
        return self.row("assistant", text, seconds, model="claude-test")

    def call(self, command, output="", **extra):
        call = {"tool_use_id": f"toolu_{len(self.records)}"}
        self.row("tool_call", json.dumps({"command": command}), tool_name="Bash", **call)
        return self.row("tool_result", output, **call, **extra)
