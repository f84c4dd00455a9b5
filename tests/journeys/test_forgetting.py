"""`oko sessions forget`."""

from support.command import wait_for
from support.scripted_judge import good_judge
from support.stored import everything_stored
from support.transcripts import Claude, Lake


def test_it_removes_the_session_and_keeps_it_out_of_every_source(oko, model):
    session = Claude("private").turn("Classified plan", "Classified work").turn("Classified: wrong")
    path = session.turn("Classified: garble this").write(oko.user_home)
    Claude("other").turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    model.script = lambda call: call.text if "garble" in call.text else good_judge(call)
    oko("run", status=1)

    gone = oko.json("sessions", "forget", "priv")

    assert [gone[count] for count in ("events", "messages", "judgments", "defects")] == [6, 3, 9, 1]
    assert path.exists()
    session.turn("Classified too").write(oko.user_home)
    assert [defect["sessionKey"] for defect in oko.json("run")["defects"]] == ["claude:other"]
    Lake("private").turn("Classified plan").write(oko.user_home)
    oko("run")
    assert "Classified" not in everything_stored(oko)
    assert "was forgotten" in oko("run", "--session", "private", status=1).stderr

    oko("sessions", "forget", "--undo", "private")
    oko("run", "--no-judge")

    assert oko.texts("--session", "private") == ["Classified plan"]


def test_a_forks_copy_does_not_become_a_message_in_its_place(oko):
    parent, fork = Claude("parent").turn("Start"), Claude("fork")
    fork.records = [record | {"sessionId": "fork"} for record in parent.records]
    parent.write(oko.user_home)
    fork.turn("Go on").write(oko.user_home)
    oko("run", "--no-judge")

    assert oko.json("sessions", "forget", "parent")["copiesIn"] == ["claude:fork"]
    fork.turn("And on").write(oko.user_home)
    oko("run", "--no-judge")

    assert oko.texts() == ["Go on", "And on"]


def test_an_answer_that_was_on_its_way_is_dropped(oko, model):
    Claude().turns(2).write(oko.user_home)
    model.hold_after(0)
    command = oko.start("run")
    wait_for(lambda: len(model.calls) == 2)

    oko("sessions", "forget", "s-1")
    model.release()

    assert command.wait(60) == 0
    assert oko.sql("SELECT count(*) FROM judgments") == [(0,)]
