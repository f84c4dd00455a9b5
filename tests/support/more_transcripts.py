"""Made-up sessions of Gemini CLI, OpenCode, Copilot CLI and Cursor."""

import hashlib
import json
import sqlite3
from contextlib import closing

from oko.lake.native.copilot import CopilotTranscript
from oko.lake.native.cursor import CursorTranscript
from oko.lake.native.gemini import GeminiTranscript
from oko.lake.native.opencode import OpenCodeTranscript
from support.transcripts import LONG_AGO, Writer


class Gemini(Writer):
    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, parent=None):
        super().__init__(session, directory, start)
        self.parent, self.hash = parent, hashlib.sha256(directory.encode()).hexdigest()
        kind = "subagent" if parent else "main"
        self.raw({"sessionId": session, "projectHash": self.hash, "kind": kind})

    def place(self):
        own = f"session-2025-03-01T09-00-{self.session[:8]}"
        name = f"{self.parent}/{self.session}" if self.parent else own
        return f".gemini/tmp/shop/chats/{name}.jsonl"

    def write(self, home, data=None):
        path = super().write(home, data)
        (home / ".gemini/tmp/shop/.project_root").write_text(self.directory)
        return path

    def message(self, kind, content, **fields):
        own = {"id": f"{self.session}-{len(self.records)}", "timestamp": self.tick()}
        return self.raw({**own, "type": kind, "content": content, **fields})

    def user(self, words, **fields):
        parts = [{"text": words}] if isinstance(words, str) else words
        return self.message("user", parts, **fields)

    def agent(self, text):
        return self.message("gemini", text, model="agent-test")

    def tool(self, name, arguments, output):
        message = self.agent("").records[-1]
        call = {"id": f"call_{len(self.records)}", "name": name, "args": arguments}
        self.raw(message | {"toolCalls": [call | {"status": "scheduled"}]})
        result = [{"functionResponse": {"id": call["id"], "response": {"output": output}}}]
        ended = call | {"status": "success", "timestamp": self.tick(), "result": result}
        return self.raw(message | {"toolCalls": [ended]}).user(result)

    def call(self, command, output="", failed=False):
        footer = "Exit Code: 2\n" * failed + "Process Group PGID: 7"
        text = f"<untrusted_context>\nOutput: {output}\n{footer}\n</untrusted_context>"
        return self.tool("run_shell_command", {"command": command}, text)


class GeminiDocument(Gemini):
    """The older layout."""

    def place(self):
        return f".gemini/tmp/{self.hash}/chats/session-2025-03-01T09-00-{self.session[:8]}.json"

    def data(self):
        messages = {str(record.get("id")): record for record in self.records[1:]}
        return json.dumps(self.records[0] | {"messages": [*messages.values()]}, indent=2).encode()

    def write(self, home, data=None):
        return Writer.write(self, home, data)


class OpenCode(Writer):
    """Its records are rows: messages, each followed by its parts."""

    SCHEMA = """
        PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS session (
            id text PRIMARY KEY, parent_id, directory, permission, time_created, time_updated);
        CREATE TABLE IF NOT EXISTS message (
            id text PRIMARY KEY, session_id, time_created, time_updated, data);
        CREATE TABLE IF NOT EXISTS part (
            id text PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
        CREATE TABLE IF NOT EXISTS credential (value);
    """

    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, parent=None):
        super().__init__(session, directory, start)
        self.parent, self.permission, self.rows = parent, None, []
        self.created = self.milliseconds()

    def run_by_a_script(self):
        self.permission = json.dumps([{"permission": "question", "pattern": "*", "action": "deny"}])
        return self

    def place(self):
        return f".local/share/opencode/opencode.db/{self.session}"

    def milliseconds(self):
        return int(self.now.timestamp() * 1000)

    def row(self, table, data):
        self.rows.append((table, self.milliseconds()))
        return self.raw(data)

    def message(self, role, *parts, **fields):
        self.tick()
        self.row("message", {"role": role, "time": {"created": self.milliseconds()}, **fields})
        for part in parts:
            self.row("part", {"type": "text", "text": part} if isinstance(part, str) else part)
        return self

    def user(self, *parts):
        return self.message("user", *parts)

    def agent(self, *parts, **fields):
        return self.message("assistant", *parts, modelID="agent-test", **fields)

    def tool(self, name, status="completed", **state):
        call = {"type": "tool", "tool": name, "callID": f"call_{len(self.records)}"}
        return self.agent(call | {"state": {"status": status, **state}})

    def call(self, command, output="", failed=False):
        facts = {"exit": 2 if failed else 0}
        return self.tool("bash", input={"command": command}, output=output, metadata=facts)

    def write(self, home):
        path, session, message = home / self.place(), self.session, None
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path.parent)) as tables, tables:
            tables.executescript("PRAGMA synchronous = OFF;" + self.SCHEMA)
            for table in ("message", "part"):
                tables.execute(f"DELETE FROM {table} WHERE session_id = ?", [session])
            own = (session, self.parent, self.directory, self.permission, *[self.created] * 2)
            tables.execute("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?)", own)
            for number, ((table, at), data) in enumerate(zip(self.rows, self.records, strict=True)):
                name = f"{session}-{number:06}"
                message = name if table == "message" else message
                row = [name, *[message] * (table == "part"), session, at, at, json.dumps(data)]
                tables.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        return path


class Copilot(Writer):
    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO):
        super().__init__(session, directory, start)
        context = {"cwd": directory}
        self.record("session.start", sessionId=session, selectedModel="agent-test", context=context)

    def place(self):
        return f".copilot/session-state/{self.session}/events.jsonl"

    def record(self, kind, **data):
        own = {"id": f"{self.session}-{len(self.records)}", "timestamp": self.tick()}
        return self.raw({"type": kind, "data": data, **own})

    def user(self, words, **data):
        sent = f"<current_datetime>noon</current_datetime>\n\n{words}"
        return self.record("user.message", content=words, transformedContent=sent, **data)

    def agent(self, text, **data):
        return self.record("assistant.message", content=text, **data)

    def tool(self, name, arguments, output):
        call = {"toolCallId": f"call_{len(self.records)}"}
        self.agent("", toolRequests=[call | {"name": name, "arguments": arguments}])
        self.record("tool.execution_start", toolName=name, arguments=arguments, **call)
        result = {"content": output}
        return self.record("tool.execution_complete", success=True, result=result, **call)

    def call(self, command, output="", failed=False):
        footer = f"<shellId: 0 completed with exit code {2 if failed else 0}>"
        return self.tool("bash", {"command": command}, f"{output}\n{footer}")


class Cursor(Writer):
    def __init__(self, session="s-1", directory="/work/shop", start=LONG_AGO, parent=None):
        super().__init__(session, directory, start)
        self.parent = parent

    def place(self):
        slug = self.directory.strip("/").replace("/", "-").replace("_", "-")
        folder = f"{self.parent}/subagents" if self.parent else self.session
        return f".cursor/projects/{slug}/agent-transcripts/{folder}/{self.session}.jsonl"

    def message(self, role, block):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        return self.raw({"role": role, "message": {"content": [block]}})

    def user(self, words, context=""):
        self.tick(60)
        time = f"<timestamp>{self.now:%A, %b %d, %Y, %I:%M %p} (UTC)</timestamp>"
        return self.message("user", f"{context}{time}\n<user_query>\n{words}\n</user_query>")

    def agent(self, text):
        return self.message("assistant", f"{text}\n\n[REDACTED]")

    def call(self, command, output="", failed=False):
        arguments = {"command": command, "working_directory": self.directory}
        return self.message("assistant", {"type": "tool_use", "name": "Shell", "input": arguments})


MORE_READERS = {
    Gemini: GeminiTranscript,
    GeminiDocument: GeminiTranscript,
    OpenCode: OpenCodeTranscript,
    Copilot: CopilotTranscript,
    Cursor: CursorTranscript,
}
