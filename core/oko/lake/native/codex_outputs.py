"""Whether a Codex call failed, from the text that it returned."""

import re

from oko.fields import decoded_object, fields_of

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_NEVER_RAN = re.compile(
    r"Script (?:failed|terminated)\b|apply_patch verification failed|(?:exec_command|write_stdin) "
    r"failed|(?:exec command|patch) rejected|(?:Command|Tool call) blocked by |execution error: "
    r"|failed to parse function arguments|failed in sandbox|unsupported (?:custom tool )?call: "
    r"|aborted by user"
)
_SCRIPT_HEADERS = ("Script completed\n", "Script running ")
_RUNNING = re.compile(
    r"\AScript running with cell ID|\A(?:[^\n]*\n){0,3}Process running with session ID"
    r'|^\{"chunk_id":[^\n]{0,100}"session_id": ?\d',
    re.MULTILINE,
)


def command_outcome(output: str) -> tuple[str, bool | None]:
    """A result's text, and whether it failed. Codex has no flag, only an exit code in the text."""
    if output.startswith(_SCRIPT_HEADERS):
        return _script_outcome(output)
    if _NEVER_RAN.match(output):
        return output, True
    wrapper = decoded_object(output) or {}
    code = fields_of(wrapper.get("metadata")).get("exit_code")
    if isinstance(code, int) and isinstance(wrapper.get("output"), str):
        return wrapper["output"], code != 0
    # Only the header counts: the command itself may print anything.
    header = _EXIT_CODE.findall(output[:20_000].partition("\nOutput:")[0])
    return output, int(header[-1]) != 0 if header else None


def is_still_running(output: str) -> bool:
    return bool(_RUNNING.search(output[:20_000]))


def _script_outcome(output: str) -> tuple[str, bool | None]:
    """A script completes even if its commands fail, and often prints their results as JSON."""
    lines, codes = output.split("\n"), []
    for number, line in enumerate(lines):
        result = decoded_object(line) or {}
        if isinstance(result.get("output"), str) and result.keys() & {"exit_code", "chunk_id"}:
            lines[number] = result["output"]
            if isinstance(result.get("exit_code"), int):
                codes.append(result["exit_code"])
    return "\n".join(lines), any(codes) if codes else None
