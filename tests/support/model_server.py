"""A scripted OpenAI-compatible service on loopback."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.scripted_judge import good_judge

_EVENT = re.compile(r"<(event\d*)([^>]*)>(.*?)</\1>", re.DOTALL)
_ITEM = re.compile(r'^<(item-\w+) number="\d+">\n(.*?)\n</\1>$', re.DOTALL | re.MULTILINE)
_SUBJECT = re.compile(
    r"^The (?:message|request|part|session|calls|defect|repair|observation|mistake|preference)"
    r" to (?:read|judge):$",
    re.MULTILINE,
)
_JSON_OBJECT = {"type": "json_object"}


@dataclass
class Http:
    """A reply exactly as given, in place of a chat completion."""

    status: int
    body: object = ""
    """An iterator is sent piece by piece, with no length."""
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    headers: dict
    sent: bytes

    @cached_property
    def body(self):
        return json.loads(self.sent or "{}")

    @property
    def question(self):
        if "questions" in self.body:
            return "reading" if "kind" in self.body["questions"] else "prompt"
        if form := self.body.get("output_config", {}).get("format"):
            return _question_asked_with(json.dumps(form["schema"], separators=(",", ":")))
        if self.body.get("response_format") == _JSON_OBJECT:
            return _question_asked_with(self.instructions)
        return self.body.get("response_format", {}).get("json_schema", {}).get("name", "prompt")

    @property
    def instructions(self):
        said = self.body.get("system") or self.body["messages"][0]["content"]
        return said if isinstance(said, str) else "".join(block["text"] for block in said)

    @property
    def material(self):
        return self.body.get("state") or self.body["messages"][-1]["content"]

    @cached_property
    def items(self):
        """A call for each subject of a batch. Empty for any other call."""
        return [
            Call(self.path, self.headers, json.dumps(self.body | {"state": material}).encode())
            for _, material in _ITEM.findall(self.material)
        ]

    @property
    def before(self):
        return _events(_SUBJECT.split(self.material, 1)[0])

    @property
    def message(self):
        return _events(_SUBJECT.split(self.material, 1)[1])[0]

    @property
    def after(self):
        return _events(_SUBJECT.split(self.material, 1)[1])[1:]

    @property
    def events(self):
        return _events(self.material)

    @property
    def text(self):
        return self.message["text"]


def _question_asked_with(text):
    """Names the question whose schema is in the text, for a schema that travels with no name."""
    from oko.model.chat import PROBE
    from oko.questions.schema import strict_schema
    from oko_actors.stages import QUESTIONS

    schemas = {name: strict_schema(each.question.answer_model) for name, each in QUESTIONS.items()}
    for name, schema in (schemas | {"probe": PROBE.schema}).items():
        if json.dumps(schema, separators=(",", ":")) in text:
            return name
    return "prompt"


def _events(material):
    return [
        dict(re.findall(r'(\w+)="([^"]*)"', attributes), text=text)
        for _, attributes, text in _EVENT.findall(material)
    ]


def completion(content, finish_reason="stop", **usage):
    text = content if isinstance(content, str) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    counts = {"prompt_tokens": 100, "completion_tokens": 10} | usage
    given = (counts["prompt_tokens"], counts["completion_tokens"])
    total = sum(count for count in given if isinstance(count, int))
    return {"choices": [choice], "usage": {"total_tokens": total} | counts}


class ModelServer(ThreadingHTTPServer):
    """`script` turns a call into an answer's fields, its raw text, or an `Http`."""

    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.script = good_judge
        self.calls = []
        self.in_flight = self.most_in_flight = 0
        self.counting = threading.Lock()
        self._gate = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def hold_after(self, answers):
        """Answers this many calls, and keeps the later ones waiting until `release`."""
        allowance, script = threading.Semaphore(answers), self.script
        self._gate.clear()

        def held(call):
            if not allowance.acquire(blocking=False):
                self._gate.wait()
            return script(call)

        self.script = held

    def release(self):
        self._gate.set()

    def asked(self, question):
        return [call.text for call in self.calls if call.question == question]

    def close(self):
        self.release()
        self.shutdown()
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(self.path, {k.lower(): v for k, v in self.headers.items()}, sent)
        with server.counting:
            server.calls.append(call)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            reply = server.script(call)
        finally:
            with server.counting:
                server.in_flight -= 1
        self._send(reply if isinstance(reply, Http) else Http(200, completion(reply)))

    do_GET = do_POST

    def _send(self, reply):
        if isinstance(reply.body, Iterator):
            self.send_response(reply.status)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.writelines(reply.body)
            return
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # tests kill their clients
            super().handle()

    def log_message(self, *_):
        pass
