"""Made-up transcripts, written as each runtime writes its own."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

from oko.events import Sender
from oko.lake.exports import LakeExport
from oko.lake.native.claude import ClaudeTranscript
from oko.lake.native.codex import CodexTranscript
from oko.lake.native.droid import DroidTranscript
from oko.lake.native.kimi import KimiTranscript
from oko.lake.native.pi import OmpTranscript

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

    def row(self, kind, text, /, seconds=5, tool_name=None, model=None, **extra):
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


class Pi(Writer):
    """pi and OMP."""

    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, app="omp", **header):
        super().__init__(session, directory, start)
        self.app = app
        self.raw(
            {"type": "session", "id": session, "cwd": directory, "timestamp": self.tick(), **header}
        )

    def place(self):
        return (
            f".{self.app}/agent/sessions/-work-shop/2025-03-01T09-00-00-000Z_{self.session}.jsonl"
        )

    def record(self, kind, **fields):
        return self.raw(
            {"type": kind, "id": f"m{len(self.records)}", "timestamp": self.tick(), **fields}
        )

    def message(self, role, content="", **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return self.record("message", message={"role": role, "content": blocks, **fields})

    def user(self, words, **fields):
        return self.message("user", words, **fields)

    def agent(self, text, **fields):
        return self.message("assistant", text, model="agent-test", **fields)

    def call(self, command, output="", failed=False):
        call = {
            "id": f"call_{len(self.records)}",
            "name": "bash",
            "arguments": {"command": command},
        }
        self.agent([{"type": "toolCall", **call}])
        return self.message("toolResult", output, toolCallId=call["id"], isError=failed)


class Droid(Pi):
    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, **header):
        Writer.__init__(self, session, directory, start)
        self.raw({"type": "session_start", "id": session, "cwd": directory, **header})

    def place(self):
        return f".factory/sessions/-work-shop/{self.session}.jsonl"

    def write(self, home, data=None):
        path = super().write(home, data)
        path.with_suffix(".settings.json").write_text('{"model": "agent-test"}')
        return path

    def agent(self, text):
        return self.message("assistant", text)

    def call(self, command, output="", failed=False):
        call = {"id": f"call_{len(self.records)}", "name": "Execute", "input": {"command": command}}
        self.agent([{"type": "tool_use", **call}])
        output = f"Error: {output}" if failed else output
        return self.user([{"type": "tool_result", "tool_use_id": call["id"], "content": output}])


class Kimi(Writer):
    def __init__(
        self, session="s-1", directory="/work/shop", start=LONG_AGO, agent="main", **state
    ):
        super().__init__(session, directory, start)
        self.agent_name, self.state = agent, {"workDir": directory, **state}
        self.raw({"type": "metadata", "protocol_version": "1.4"})
        self.record("llm.request", model="agent-test")

    def place(self):
        folder = f".kimi-code/sessions/wd_shop_0/session_{self.session}"
        return f"{folder}/agents/{self.agent_name}/wire.jsonl"

    def write(self, home, data=None):
        path = super().write(home, data)
        (path.parents[2] / "state.json").write_text(json.dumps(self.state))
        return path

    def record(self, kind, **fields):
        self.tick()
        return self.raw({"type": kind, "time": int(self.now.timestamp() * 1000), **fields})

    def typed(self, words, record="turn.prompt"):
        return self.record(record, input=[{"type": "text", "text": words}], origin={"kind": "user"})

    def delivered(self, words, **origin):
        message = {"role": "user", "content": [{"type": "text", "text": words}]}
        return self.record("context.append_message", message=message | {"origin": origin or None})

    def user(self, words):
        return self.typed(words).delivered(words, kind="user")

    def step(self, kind, **fields):
        return self.record("context.append_loop_event", event={"type": kind, **fields})

    def agent(self, text):
        return self.step("content.part", part={"type": "text", "text": text})

    def call(self, command, output="", failed=False, tool="Bash"):
        call = {"toolCallId": f"{tool}_{len(self.records)}"}
        self.step("tool.call", name=tool, args={"command": command}, **call)
        return self.step("tool.result", result={"output": output, "isError": failed}, **call)


READERS = {
    Claude: ClaudeTranscript,
    Codex: CodexTranscript,
    Pi: OmpTranscript,
    Droid: DroidTranscript,
    Kimi: KimiTranscript,
    Lake: LakeExport,
}
