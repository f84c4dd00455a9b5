"""Gemini CLI: a log of changes to a session's messages, or in older releases one JSON document."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, decoded_object, fields_of, name_of, text_of
from oko.lake.content import IMAGE, absolute_paths, blocks_of, objects_in, output_text, texts_of
from oko.lake.envelopes import Part, split_senders
from oko.lake.records import MalformedRecord, parse_record, read_records, read_sidecar
from oko.lake.transcript import answer_event, call_event, result_event, user_events
from oko.lake.whole import WholeTranscript
from oko.refusals import Refusal
from oko.settings import Settings
from oko.times import recorded_time

ID_CHARACTERS_IN_NAME = 8

_MAX_DOCUMENT_BYTES = 256 * 2**20
_HEADER_FIELD = re.compile(r'"(sessionId|projectHash|kind)": ?"([^"\\]+)"')
_MESSAGE_FIELDS = ("id", "type", "content", "displayContent", "model")
_CALL_FIELDS = ("id", "name", "args", "status", "timestamp", "result")

_PASTED_FILES = "--- Content from referenced files ---"
_HARNESS_OPENINGS = (
    "<session_context>",
    "<hook_context>",
    "<state_snapshot>",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "System: Please continue.",
    "System: Potential loop detected",
)
_SHELL_ESCAPE = "I ran the following shell command:\n```"
_STEERING = re.compile(r"User steering update:\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
_PLAN_FEEDBACK = "Plan rejected. User feedback: "
_SHELL_FOOTER = re.compile(r"(Error|Exit Code|Signal|Background PIDs|Process Group PGID): (.*)")
_NOTHING = ("0", "(none)")


class GeminiTranscript(WholeTranscript):
    runtime = "gemini"
    patterns = ("*/chats/*.jsonl", "*/chats/session-*.json")

    def __init__(self, path: Path) -> None:
        self._header: Record = {}
        self._is_nested = path.parent.name != "chats" and path.parent.parent.name == "chats"
        super().__init__(path)
        self.is_subagent = self._is_nested or self._header.get("kind") == "subagent"

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        return [settings.folder("GEMINI_CLI_HOME", ".") / ".gemini" / "tmp"]

    def identify(self) -> str:
        if self.path.suffix == ".json":
            # The opening is enough, and is there even while the document is being rewritten.
            opening = _opening(self.path).partition('"messages"')[0]
            self._header = dict(_HEADER_FIELD.findall(opening))
        else:
            self._header = self.header(lambda record: "sessionId" in record)
        if self.path.suffix == ".json" and "sessionId" not in self._header:
            self._header = read_sidecar(self.path) | {"messages": None}
        own = self.path.parent.name if self._is_nested else self._header.get("sessionId")
        return name_of(own) or name_of(self.path.stem) or ""

    def is_spare_copy(self) -> bool:
        """Resuming a document copies it into a log."""
        return self.path.suffix == ".json" and self.path.with_suffix(".jsonl").is_file()

    def records(self) -> Iterable[tuple[int, Record]]:
        """Each message by the line that first wrote it, or by its place in a document."""
        self._find_directory()
        messages: dict[object, tuple[int, Record]] = {}
        for line, written, is_patch in self._writes():
            key = name_of(written.get("id")) or object()
            if not is_patch:
                messages.setdefault(key, (line, {"timestamp": written.get("timestamp")}))
            if key in messages:
                _update(messages[key][1], written, is_patch)
        return messages.values()

    def _writes(self) -> Iterator[tuple[int, Record, bool]]:
        if self.path.suffix == ".json":
            for place, message in enumerate(objects_in(self._document().get("messages")), 1):
                yield place, message, False
            return
        for line, record in read_records(self.path, self.tally):
            if "$patch" in record:
                patch = fields_of(record["$patch"])
                yield from ((line, new, True) for new in objects_in(patch.get("updates", [patch])))
            elif "$set" in record or "sessionId" in record:
                listed = fields_of(record.get("$set", record)).get("messages")
                yield from ((line, message, False) for message in objects_in(listed))
            elif "$rewindTo" not in record:  # a turn that was undone was still typed
                yield line, record, False

    def _document(self) -> Record:
        if self.path.stat().st_size > _MAX_DOCUMENT_BYTES:
            raise Refusal(f"it is one JSON document of over {_MAX_DOCUMENT_BYTES >> 20} MiB")
        data = self.path.read_bytes()
        try:
            return parse_record(data)
        except MalformedRecord as error:
            if data.rstrip().endswith(b"\n}"):
                self.tally.reject(1, str(error).replace("the line", "the document"))
            else:
                self.tally.pending += 1
            return {}

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind, at = record.get("type"), recorded_time(record.get("timestamp"))
        base = Event(
            line=line,
            at=at,
            record_id=name_of(record.get("id")),
            sidechain=self.is_subagent,
            replay_key=self.replay_key(at),
        )
        parts = _parts_of(record.get("content"))
        if kind == "user":
            yield from user_events(base, self._by_sender(parts, record.get("displayContent")))
        elif kind == "gemini":
            yield from self._reply(base, record, parts)
        elif kind == "error":
            yield from (replace(base, type=EventType.ASSISTANT, text=t) for t in _texts(parts))
        elif kind not in ("info", "warning"):
            self.tally.unknown(kind)
        elif _texts(parts) == ["Request cancelled."]:
            yield replace(base, sender=Sender.GESTURE, text="Request cancelled.")

    def _by_sender(self, parts: list[Record], displayed: object) -> list[Part]:
        # Beside a result, an image is the tool's.
        has_result = any("functionResponse" in part for part in parts)
        texts = [text for text in _texts(parts) if not (has_result and text == IMAGE)]
        if self.is_subagent:
            return [(Sender.AGENT, "\n".join(texts))] if texts else []
        others: list[Part] = []
        typed = []
        for text in _texts(_parts_of(displayed)) or texts:
            if steering := _STEERING.match(text):
                typed.append(steering[1])
            elif has_result or text.lstrip().startswith(_HARNESS_OPENINGS):
                others.append((Sender.HARNESS, text))
            elif text.startswith(_SHELL_ESCAPE):
                others.append((Sender.GESTURE, text))
            else:
                words, has_files, _ = f"\n{text}".partition(f"\n{_PASTED_FILES}")
                typed += [words] if words.strip() else []
                if has_files:
                    break
        return [*others, *split_senders(typed)]

    def _reply(self, base: Event, record: Record, parts: list[Record]) -> Iterator[Event]:
        model, calls = name_of(record.get("model")), record.get("toolCalls", {}).values()
        said = "".join(text_of(part.get("text")) for part in parts if not part.get("thought"))
        yield from answer_event(base, said, model)
        # A call's own time is overwritten when it ends, so it takes its message's.
        for call in calls:
            self._match_directory(absolute_paths(call.get("args")))
            yield call_event(base, call.get("name"), call.get("id"), call.get("args"), model)
        for call in calls:
            if call.get("result") or call.get("status") in ("success", "error", "cancelled"):
                ended = replace(base, at=recorded_time(call.get("timestamp")) or base.at)
                text, failed = _outcome(call)
                # Where a call gave a relative path, its receipt gives the whole one.
                self._match_directory(absolute_paths(dict(enumerate(text[:500].split()))))
                yield result_event(ended, call.get("id"), text, failed)
                if words := _operators_words(call.get("name"), text):
                    yield replace(ended, sender=Sender.OPERATOR, text=words)

    def _find_directory(self) -> None:
        project = self.path.parent.parent.parent if self._is_nested else self.path.parent.parent
        if (marker := project / ".project_root").is_file():
            self.worked_in(_opening(marker).strip())
        home = project.parent.parent
        self._match_directory(fields_of(read_sidecar(home / "projects.json").get("projects")))
        self._match_directory(read_sidecar(home / "trustedFolders.json"))

    def _match_directory(self, candidates: Iterable[str]) -> None:
        """Older releases record only the directory's hash, which can confirm a guess."""
        if self.directories:
            return
        for candidate in candidates:
            digest = hashlib.sha256(candidate.encode(errors="replace")).hexdigest()
            if digest == self._header.get("projectHash"):
                self.worked_in(candidate)
                return


def _opening(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(4096).decode(errors="replace")


def _update(message: Record, written: Record, is_patch: bool) -> None:
    message.update({name: written[name] for name in _MESSAGE_FIELDS if name in written})
    for place, call in enumerate(objects_in(written.get("toolCalls"))):
        known = message.setdefault("toolCalls", {}).setdefault(name_of(call.get("id")) or place, {})
        # A patch shortens an old result to save the model's context, and the first is the evidence.
        if not (is_patch and known.get("result")):
            known.update({name: call[name] for name in _CALL_FIELDS if name in call})


def _parts_of(content: object) -> list[Record]:
    return blocks_of([content] if isinstance(content, dict) else content)


def _texts(parts: list[Record]) -> list[str]:
    return texts_of({"type": "image"} if "inlineData" in part else part for part in parts)


def _outcome(call: Record) -> tuple[str, bool]:
    """A call's result, and whether it failed."""
    texts, failed = [], call.get("status") in ("error", "cancelled")
    for part in _parts_of(call.get("result")):
        response = fields_of(fields_of(part.get("functionResponse")).get("response"))
        failed = failed or bool(response.get("error"))
        named = [output_text(response[key]) for key in ("output", "error") if key in response]
        texts += named or ([output_text(response)] if response else _texts([part]))
    text = "\n".join(texts)
    if text.startswith("<untrusted_context>\n"):
        text = text.partition("\n")[2].removesuffix("\n</untrusted_context>")
    if call.get("name") != "run_shell_command":
        return text, failed
    text, problems = _shell_output(text)
    return text, failed or problems


def _shell_output(text: str) -> tuple[str, bool]:
    """Moves what follows a command's output to the front, and says whether it tells of failure."""
    _, found, output = f"\n{text}".partition("\nOutput: ")
    if not found:
        return text, False
    lines, footer = output.split("\n"), dict[str, str]()
    while len(lines) > 1 and (field := _SHELL_FOOTER.fullmatch(lines[-1])):
        # A command's own last line can look like one of these.
        if field[1] in footer or (field[1] == "Error" and field[2] != "(none)"):
            break
        footer[field[1]] = field[2]
        lines.pop()
    ends = [name for name in ("Exit Code", "Signal") if footer.get(name, "0") not in _NOTHING]
    header = [*(f"{name}: {footer[name]}" for name in ends), "Output:"] if ends else []
    return "\n".join([*header, *lines]), bool(ends)


def _operators_words(tool: object, result: str) -> str:
    """The operator's answers to the agent's questions, or their feedback on its plan."""
    if tool == "ask_user":
        answers = fields_of(fields_of(decoded_object(result)).get("answers"))
        return "\n".join(filter(None, map(text_of, answers.values()))).strip()
    if tool == "exit_plan_mode" and result.startswith(_PLAN_FEEDBACK):
        return result.removeprefix(_PLAN_FEEDBACK).rsplit("\n\nThe plan is stored at:", 1)[0]
    return ""
