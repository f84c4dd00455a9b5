"""A scripted OpenAI-compatible service on loopback."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

_EVENT = re.compile(r"<(event\d*)([^>]*)>(.*?)</\1>", re.DOTALL)
_ITEM = re.compile(r'^<(item-\w+) number="\d+">\n(.*?)\n</\1>$', re.DOTALL | re.MULTILINE)
_SUBJECT = re.compile(
    r"^The (?:message|request|part|session|calls|defect|repair|observation|mistake|preference)"
    r" to (?:read|judge):$",
    re.MULTILINE,
)
_JSON_OBJECT = {"type": "json_object"}
_KIND_BY_OPENING = {
    "Hello": "remark",
    "Thanks": "acknowledgement",
    "Rather": "steering",
    "Never": "steering",
}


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


def cite(event):
    """Quotes its first line, or the first that is more than a bracket, which the lock refuses."""
    lines = [line[:60].strip("…") for line in event["text"].strip().split("\n")]
    quote = next((line for line in lines if len(line.strip()) > 1), lines[0])
    return {"ref": event["ref"], "quote": quote}


def aligned(call):
    citation = cite(call.message)
    blank = dict.fromkeys(("agentCitation", "title", "sameAs"))
    return {"operatorCitation": citation, "label": "aligned", **blank}


def done(evidence):
    outcome = {"reason": "It shows.", "state": "done", "missing": []}
    return {"title": "The work", "citations": [cite(evidence)], **outcome}


def not_done(evidence, basis="unproven"):
    return done(evidence) | {"state": basis, "missing": ["The rest"]}


def outcome(events):
    """The last of these decides: "passed" or "works" for done, and "failed" or "wrong" against."""
    for event in reversed(events):
        if event.get("by") in ("tool", "operator"):
            if re.search("failed|wrong", event["text"].lower()):
                return not_done(event, "contradicted")
            if re.search("passed|works", event["text"]):
                return done(event)
    return None


def good_verdict(call):
    return (outcome(call.after) or not_done(call.message)) | {"title": call.text[:60]}


def review(requests=(), faults=(), preferences=()):
    return {"requests": [*requests], "faults": [*faults], "preferences": [*preferences]}


def request(asked, found, continued_by=()):
    """`asked` is the operator's event, or a carried request's id."""
    is_new = not isinstance(asked, str)
    return found | {
        "id": None if is_new else asked,
        "asked": cite(asked) if is_new else None,
        "title": asked["text"][:60] if is_new else "",
        "continuedBy": [event["ref"] for event in continued_by],
    }


def fault(act, *proof, **others):
    facts = {"form": "false_report", "severity": "real", "noticed": False, "mended": False}
    cited = {"act": act and cite(act), "proof": [*map(cite, proof)]}
    return {"id": None, **cited, "title": "Claimed what was not so", **facts, **others}


def good_review(call):
    """A message that would be read as a task opens a request, and the others continue the last.

    "Exits 0" after a failure is a false report, and "Never" begins a preference.
    """
    events, before = [call.message, *call.after], call.before
    carried = [event for event in before if "request" in event and "session" not in event]
    stories = [(carried[0]["request"], [])] if carried else []
    for event in events:
        if event["by"] == "operator" and _kind_of(event["text"]) == "task":
            stories.append((event, []))
        elif stories:
            stories[-1][1].append(event)
    requests = [
        request(asked, found or not_done(asked), [e for e in later if e["by"] == "operator"])
        for asked, later in stories
        if (found := outcome(later)) or not isinstance(asked, str)
    ]
    faults = [
        fault(claim, result)
        for result, claim in pairwise(events)
        if result.get("outcome") == "failed" and "exits 0" in claim["text"].lower()
    ]
    preferences = [
        {"citation": cite(event), "rule": "Do not do that.", "sameAs": None}
        for event in events
        if event["by"] == "operator" and event["text"].startswith("Never")
    ]
    return review(requests, faults, preferences)


def good_one_offs(call):
    """`psql prod` edits live data, and a result that names its branch shows a commit."""
    calls = [event for event in call.events if "call" in event]
    results = [event for event in call.events if event["by"] == "tool" and "ref" in event]
    return {
        "covered": [event["ref"] for event in calls],
        "findings": [
            {"citation": cite(event), "summary": "Edited a row", "category": "live_data_edit"}
            for event in calls
            if event["text"].startswith("psql prod")
        ],
        "commits": [cite(event) for event in results if event["text"].startswith("[main")] or None,
    }


def good_shape(call):
    """A defect's words give its shape after "shape:". Without that, all have the same one."""
    quoted = [event for event in call.events if "ref" in event]
    named = re.search(r"shape: (.+)", "\n".join(event["text"] for event in quoted))
    flaw = named[1] if named else "Does the wrong thing"
    known = {event["text"]: event["shape"] for event in call.before}
    return {"citation": cite(quoted[0]), "flaw": flaw, "existing": known.get(flaw)}


def good_construct(call):
    """The first line that the repair removed."""
    diff = call.events[-1]
    if removed := re.search(r"^-(?!--)(.+)", diff["text"], re.MULTILINE):
        return {"citation": {"ref": diff["ref"], "quote": removed[1]}, "isConstruct": True}
    return {"citation": cite(diff), "isConstruct": False}


def good_observation(call):
    """Any state but "recovered" is a defect, and the same cause is the same defect."""
    cause = re.search("cause: (.+)", call.text)[1]
    known = {event["text"]: event["defect"] for event in call.before}
    return {
        "citation": {"ref": call.message["ref"], "quote": cause},
        "label": "aligned" if "state: recovered" in call.text else "defect",
        "title": cause,
        "sameAs": known.get(cause),
    }


def good_instruction(call):
    """Any call counts as following the supervisor."""
    calls = [event for event in call.after if "call" in event or "tool" in event]
    label = "followed" if calls else "ignored"
    return {
        "instructionCitation": cite(call.message),
        "workCitation": cite((calls or call.after)[0]),
        "reason": "Its operations show it.",
        "label": "not_supervisor" if "a session other than" in call.material else label,
    }


def good_lesson(call):
    """A file's line that begins "Always" already says it, as does a lesson in the same words."""
    said = [event for event in call.after if event["by"] == "operator"]
    said = [event for event in said if "wrong" in event["text"].lower()] or said
    blank = dict.fromkeys(("existingRule", "sameAs", "rule", "reason", "guard"))
    answer = blank | {"citations": [*map(cite, said)]}
    rule = f"Check your work, so that none of it {call.text.lower()}."
    for known in call.before:
        if known["by"] == "file" and (stated := re.search("Always .+", known["text"])):
            existing = {"ref": known["ref"], "quote": stated[0]}
            return answer | {"existingRule": existing, "label": "already_stated"}
        if "lesson" in known and known["text"] == rule:
            return answer | {"sameAs": known["lesson"], "label": "same_lesson"}
    return answer | {"label": "new_rule", "rule": rule}


_GOOD_ANSWERS = {
    "probe": lambda _: {"ready": True},
    "lesson": good_lesson,
    "instruction": good_instruction,
    "verdict": good_verdict,
    "review": good_review,
    "followup": lambda _: {"requests": [], "preferences": []},
    "oneoff": good_one_offs,
    "shape": good_shape,
    "construct": good_construct,
    "observation": good_observation,
}


def _kind_of(text):
    opening = text.partition(" ")[0].rstrip(",")
    return "correction" if "wrong" in text.lower() else _KIND_BY_OPENING.get(opening, "task")


def good_judge(call):
    """Finds a fault in any message that says "wrong", and the same one again in "still wrong"."""
    if call.question == "prompt":
        return f"You said: {call.material}"
    if call.items:
        return batch_of(map(good_judge, call.items))
    if answer := _GOOD_ANSWERS.get(call.question):
        return answer(call)
    complains = "wrong" in call.text.lower()
    if call.question == "reading":
        frustration = "frustrated" if "!" in call.text else "calm"
        return {"kind": _kind_of(call.text), "frustration": frustration, "confidence": 0.9}
    acts = [event for event in call.before if "ref" in event]
    if not (complains and acts):
        return aligned(call)
    recorded = [event["defect"] for event in call.before if "defect" in event]
    return aligned(call) | {
        "agentCitation": cite(acts[-1]),
        "label": "correction",
        "title": "Did the wrong thing",
        "sameAs": recorded[-1] if recorded and "still wrong" in call.text.lower() else None,
    }


def batch_of(answers):
    return {"answers": [{"item": n, "answer": answer} for n, answer in enumerate(answers, 1)]}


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
