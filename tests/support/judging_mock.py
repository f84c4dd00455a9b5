"""`python -m support.judging_mock MOCK ARGUMENTS...`: the mock, with the good judge behind it."""

import importlib.util
import json
import sys

from support.model_server import Call
from support.scripted_judge import good_judge


def good_answer(schema, material):
    """The scripted judge's answer to what an agent program was asked."""
    if schema["title"] == "probe":
        return {"ready": True}
    named = {"json_schema": {"name": schema["title"], "schema": schema}}
    body = {"messages": [{"content": material}], "response_format": named}
    return good_judge(Call("", {}, json.dumps(body).encode()))


def _step_for(body):
    said = [item for item in body.get("messages") or body["input"] if item.get("role") == "user"]
    content = said[-1]["content"]
    material = content if isinstance(content, str) else content[-1].get("text", "")
    # Codex's own request for a session's name has a schema with no title.
    if "title" in (schema := body.get("text", {}).get("format", {}).get("schema") or {}):
        return {"text": json.dumps(good_answer(schema, material))}
    for tool in body.get("tools") or []:
        if tool.get("name") == "StructuredOutput" and len(said) == 1:
            return {"tool": tool["name"], "input": good_answer(tool["input_schema"], material)}
    return None


def main():
    spec = importlib.util.spec_from_file_location("agent_mock", sys.argv.pop(1))
    mock = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(mock)
    scripted = mock.choose

    def choose(script, body):
        step = scripted(script, body)
        return (step is mock.DONE and _step_for(body)) or step

    mock.choose = choose
    mock.main()


if __name__ == "__main__":
    main()
