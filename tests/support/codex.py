"""Made-up rollouts, as current versions of Codex write them."""

import json

from oko.lake.native.codex import CodexTranscript
from support.resuming import assert_resumes_alike
from support.transcripts import Codex


class CurrentCodex(Codex):
    def __init__(self, *arguments, **header):
        super().__init__(*arguments, **{"history_mode": "paginated"} | header)

    def screen(self, kind, seconds=0, **payload):
        return self.record("event_msg", seconds, type=kind, **payload)

    def item(self, kind, **fields):
        return self.screen("item_completed", item={"type": kind, **fields})

    def user(self, words):
        self.screen("task_started").sent(words)
        return self.item("UserMessage", content=[{"type": "text", "text": words}])

    def turn(self, words, answer="Done."):
        return self.user(words).done(answer)

    def done(self, answer="Done."):
        return self.agent(answer).screen("task_complete")

    def goal(self, objective, used=0, made=1):
        goal = {"objective": objective, "tokensUsed": used, "createdAt": made}
        return self.screen("thread_goal_updated", goal=goal)

    def function(self, name, call_id="call_1", **arguments):
        fields = {"name": name, "call_id": call_id, "arguments": json.dumps(arguments)}
        return self.record("response_item", type="function_call", **fields)

    def script(self, source, call_id="call_1"):
        fields = {"name": "exec", "call_id": call_id, "input": source}
        return self.record("response_item", type="custom_tool_call", **fields)

    def output(self, output, call_id="call_1"):
        fields = {"call_id": call_id, "output": output}
        return self.record("response_item", type="function_call_output", **fields)

    def printed(self, text="", status="completed", call_id="call_1"):
        return self.output(f"Script {status}\nWall time 0.1 seconds\nOutput:\n{text}", call_id)

    def ran(self, command, output="", code=0, **fields):
        usual = {"id": f"exec-{len(self.records)}", "cwd": f"file://{self.directory}"}
        return self.item(
            "CommandExecution",
            command=["/bin/bash", "-lc", command],
            aggregated_output=output,
            exit_code=code,
            **usual | fields,
        )

    def between(self, author, recipient, *content):
        self.record("inter_agent_communication_metadata", trigger_turn=False)
        fields = {"author": author, "recipient": recipient, "content": content}
        return self.record("response_item", type="agent_message", **fields)

    def imported(self, *prompts):
        for number, words in enumerate(prompts, 1):
            turn = {"turn_id": f"external-import-turn-{number}"}
            self.screen("task_started", **turn).screen("user_message", message=words)
            self.sent(words).agent("Done.").screen("task_complete", **turn)
        return self

    def events(self, home):
        """Reads the rollout, and checks on the way that it can be read in two parts."""
        path = self.write(home)
        assert assert_resumes_alike(CodexTranscript, path)
        transcript = CodexTranscript(path)
        events = list(transcript.events())
        assert not transcript.tally.unknown_types
        return events


def list_imports(home, original, *imports):
    source = f"/home/dev/{original.place()}"
    records = [{"source_path": source, "imported_thread_id": each.session} for each in imports]
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/external_agent_session_imports.json").write_text(
        json.dumps({"records": records})
    )
