"""The run and the doctor warn of transcripts that were probably misread."""

from support.transcripts import Claude, Codex, Lake


def readers_check(oko):
    return next(c for c in oko.json("doctor", status=1)["checks"] if c["name"] == "readers")


def warnings(oko):
    found = oko.json("run", "--no-judge")["intake"]["warnings"]
    return {each["kind"]: [file["path"] for file in each["files"]] for each in found}


def test_misread_files_are_named_in_a_few_lines_until_they_are_gone(oko):
    unasked = [Claude(f"s-{n}").call("ls").agent("Done.").write(oko.user_home) for n in range(4)]
    changed = Claude("changed").turn("Hello")
    for _ in range(5):
        changed.record("utterance")
    unknown = changed.write(oko.user_home)

    assert warnings(oko) == {
        "unknown_records": [str(unknown)],
        "no_operator_message": [*map(str, unasked)],
    }
    printed = oko("run", "--no-judge").stdout
    assert printed.count("Warning:") == 2
    assert f"{unasked[0]} and 3 other files" in printed
    check = readers_check(oko)
    assert check["state"] == "warning"
    assert str(unknown) in check["detail"]
    assert "oko sessions show claude:s-0" in check["mend"]

    for path in (unknown, *unasked):
        path.unlink()
    assert (warnings(oko), readers_check(oko)["state"]) == ({}, "ok")


def test_work_that_needs_no_message_is_not_warned_of(oko):
    original = Claude("original").turns(3).record("novelty").record("novelty").record("novelty")
    fork = Claude("fork")
    fork.records = [record | {"sessionId": "fork"} for record in original.records]
    helper = Codex("helper", source={"subagent": "review"}).turn("Review it")
    command = Claude("command").user("<command-name>/review</command-name>").agent("Fine.")
    for session in (original, fork, helper, command):
        session.write(oko.user_home)
    assert warnings(oko) == {}

    Lake("scripted").user("Lint it", prompt_source="sdk").agent("Done.").write(oko.user_home)
    Lake("sent").user("Rebase", sender_session="claude:lead").agent("Done.").write(oko.user_home)
    assert (warnings(oko), readers_check(oko)["state"]) == ({}, "ok")
