"""Answers to each question, made by simple rules from the words of a call."""

import re
from itertools import pairwise

_KIND_BY_OPENING = {
    "Hello": "remark",
    "Thanks": "acknowledgement",
    "Rather": "steering",
    "Never": "steering",
}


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
