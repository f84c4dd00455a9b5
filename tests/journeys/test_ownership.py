"""Roles, claims, and the handing on of work."""

from support.transcripts import Claude
from support.workshop import Repository


def test_twenty_simultaneous_claims_give_one_winner(oko, workshop):
    workshop.defect(), workshop.defect()
    sessions = [Claude(f"s-{n:02}", str(workshop.shop.path)).turns(1) for n in range(20)]
    for session in sessions:
        session.write(oko.user_home)
    oko("run", "--no-judge")

    claims = {
        f"claude:{s.session}": oko.start("tasks", "claim", "task-shape-1", "--session", s.session)
        for s in sessions
    }
    complaints = {key: claim.communicate(timeout=120)[1] for key, claim in claims.items()}

    [winner] = [key for key, claim in claims.items() if claim.returncode == 0]
    assert (workshop.task()["owner"], workshop.task()["state"]) == (winner, "claimed")
    assert sum(f"is owned by {winner}" in text for text in complaints.values()) == 19


def test_the_checkout_decides_what_is_claimed_continued_and_audited(oko, workshop):
    first, repaired = workshop.defect(), workshop.defect()
    revision = workshop.shop.commit({"a.py": "fetch(url)\n"})
    stranger = workshop.executor("stranger", Repository(oko.folder / "blog").path)
    owner = workshop.executor("owner")
    assert oko.json("tasks", "claimable", "--session", stranger) == []
    [task] = oko.json("tasks", "claimable", "--cwd", workshop.shop.path)
    claim = ("tasks", "claim", task["id"], "--session")
    assert "works in blog" in oko(*claim, stranger, status=1).stderr
    oko(*claim, owner)
    assert (
        "not by"
        in oko("tasks", "release-claim", task["id"], "--session", stranger, status=1).stderr
    )
    for defect in (first, repaired):
        oko("defects", "claim", defect, "--session", owner)
    assert "is owned by" in oko("defects", "claim", first, "--session", stranger, status=1).stderr
    workshop.repair(repaired, revision)

    assert "still running" in oko("tasks", "continue", "--session", owner, status=1).stderr
    workshop.stop(owner)
    waiting = oko.json("tasks", "continue", "--session", owner, status=1)
    assert "no live executor works in shop" in waiting["tasks"][0]["pendingCause"]
    workshop.shop.git("worktree", "add", oko.folder / "side")
    heir = workshop.executor("heir", oko.folder / "side")
    handed = oko.json("tasks", "continue", "--session", owner)

    assert [(w["id"], w["owner"]) for w in handed["tasks"] + handed["defects"]] == [
        (task["id"], heir),
        (first, heir),
    ]
    [audit] = oko.json("defects", "audit")
    assert (audit["repairedBy"], audit["auditor"], audit["onHead"]) == (owner, heir, True)
    assert oko.json("defects", "audit", "--session", stranger) == []
    assert oko.json("tasks", "release-claim", task["id"])["owner"] is None


def test_the_role_at_any_past_time_can_be_read(oko, workshop):
    Claude("just-begun", str(workshop.shop.path)).turns(1).write(oko.user_home)
    adopt = ("sessions", "role", "adopt")
    oko(*adopt, "claude:lead", "--supervisor")
    before = oko.json(*adopt, "just-begun", "--supervisor", "lead", "--pane", "%3")
    after = oko.json(*adopt, "just-begun", "--supervisor", "codex:other")

    assert (after["session"], after["pane"]) == ("claude:just-begun", "%3")
    assert oko.json(*adopt, "just-begun") == after
    then = oko.json("sessions", "role", "list", "--at", before["since"])
    assert [(r["role"], r["supervisor"]) for r in then] == [
        ("supervisor", None),
        ("executor", "claude:lead"),
    ]
    assert (
        "its own supervisor" in oko(*adopt, "other", "--supervisor", "just-begun", status=1).stderr
    )
    assert "no running process" in oko(*adopt, "lead", "--pid", 2**31 - 1, status=1).stderr

    workshop.executor("live")
    workshop.stop(workshop.executor("stopped"))
    oko("rulings", "record", "--subject", "no-build", "--said", "No builds today")
    agents = {a["session"]: a for a in oko.json("sessions", "agents")["sessions"]}
    assert {key.partition(":")[0] for key in agents} == {"claude", "codex"}
    states = [agents[f"claude:{name}"]["state"] for name in ("live", "stopped", "just-begun")]
    assert states == ["live", "stopped", "unknown"]
    assert agents["claude:live"]["cwd"] == str(workshop.shop.path)
