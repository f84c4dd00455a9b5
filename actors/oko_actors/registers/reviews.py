"""What a review does beyond the ledger: its windows, faults, preferences and calm messages."""

from dataclasses import replace
from itertools import count

from oko.evidence import same_places, whole
from oko.faults import same_incident
from oko.questions.narrative import lines_of
from oko.questions.outcomes import Finding
from oko.questions.reflection import Reflection
from oko.questions.review import Review
from oko.windows import window_ends
from oko_actors.registers.defects import confirm, contradict, withdraw_evidence
from oko_actors.registers.mechanisms import follow_defect
from oko_store.database import Connection
from oko_store.defects import defects, faults, reflections
from oko_store.judging import judgments, subjects, windows
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.windows import Cut, StoredWindow
from oko_store.lessons import preferences
from oko_store.sessions import events, steps
from oko_store.tasks import ledger


def cut_windows(connection: Connection, session_id: int, review: Review, tokens: int) -> list[Cut]:
    """Returns the cuts after the session's last answered window. The others keep their bounds."""
    stored = windows.of_session(connection, session_id)
    while stored and not _keeps_its_bounds(stored[-1], tokens):
        stored.pop()
    cuts = [Cut(w.last_event, w.tokens, w.is_earlier and not w.was_answered) for w in stored]
    after, judged = (
        stored[-1].through if stored else 0,
        windows.judged_through(connection, session_id),
    )
    if steps.has_messages(connection, session_id):
        for through in (judged, steps.END):
            lines = lines_of(
                steps.between(connection, session_id, after, through), review.agent_tools
            )
            cuts += [Cut(end, tokens, through == judged) for end in window_ends(lines, tokens)]
            after = max(after, through)
    return cuts


def take_back_retired(connection: Connection, session_id: int) -> None:
    """Takes back what was found in windows that hold nothing of the session's any more.

    Hold `Lock.MESSAGES`.
    """
    for window_id in windows.void_retired(connection, session_id):
        ledger.forget_window(connection, window_id)
        found = faults.incidents(connection, session_id)
        withdraw_evidence(connection, [i.subject_id for i in found if i.window_id == window_id])


def _keeps_its_bounds(window: StoredWindow, tokens: int) -> bool:
    return window.was_answered or (window.is_earlier and window.tokens == tokens)


def record_faults(
    connection: Connection, window: StoredWindow, answer: StoredJudgment, found: list[Finding]
) -> None:
    """Records each fault, and takes back those that only the window's earlier answer had found.

    Hold `Lock.DEFECTS`.
    """
    known = faults.incidents(connection, window.session_id)
    earlier = {each.subject_id: each for each in known if each.window_id == window.id}
    named = {fault.details["updates"] for fault in found}
    free = [each for each in known if each.defect_id not in named]
    for number, fault in enumerate(found):
        defect_id = fault.details["updates"]
        if defect_id is None:
            quoted = faults.act_and_complaint(
                connection, fault.spans, is_noticed=fault.details["noticed"]
            )
            same = same_incident(free, *quoted, window.id)
            defect_id = same.defect_id if same else None
            # An incident is one fault's, but a defect that was repeated has several.
            free = [
                each
                for each in free
                if each.defect_id != defect_id or not same_incident([each], *quoted, window.id)
            ]
        defect = defects.find(connection, defect_id)
        if defect is None and fault.details["updates"]:
            continue  # it was forgotten meanwhile
        own = next((key for key, each in earlier.items() if each.defect_id == defect_id), None)
        subject_id = (
            earlier.pop(own).subject_id
            if own
            else _new_subject(connection, window, f"fault-{answer.id}-{number}", fault)
        )
        judgment_id = judgments.add_finding(
            connection, subject_id, answer.id, fault, Review.version
        )
        subjects.make_current(connection, subject_id, judgment_id)
        stored = replace(answer, id=judgment_id, details=fault.details)
        note = f"{answer.author} found it in reviewing the session"
        defect_id = confirm(connection, defect, subject_id, stored, note, is_own=own is not None)
        faults.describe(connection, defect_id)
        follow_defect(connection, defect_id)
    for subject_id, incident in earlier.items():
        if defect := defects.find(connection, incident.defect_id):
            note = f"{answer.author} no longer finds it in reviewing the session"
            contradict(connection, defect, subject_id, note)


def record_preferences(
    connection: Connection, window: StoredWindow, answer: StoredJudgment, found: list[Finding]
) -> None:
    """Records each preference. One that is found again in the same words keeps its id."""
    known = preferences.said_in(connection, [each.details["message"] for each in found])
    kept, taken = same_places(known, [each.spans[0] for each in found]), {*known}
    for own_key, each in zip(kept, found, strict=True):
        keys = (f"preference-{each.details['message']}-{number}" for number in count(1))
        taken.add(key := own_key or next(key for key in keys if key not in taken))
        subject_id = _new_subject(connection, window, key, each)
        judgment_id = judgments.add_finding(connection, subject_id, answer.id, each, Review.version)
        subjects.make_current(connection, subject_id, judgment_id)
        preference_id = preferences.keep(connection, subject_id, judgment_id)
        if each.details["sameAs"]:
            preferences.relate(connection, preference_id, each.details["sameAs"])


def _new_subject(connection: Connection, window: StoredWindow, key: str, found: Finding) -> int:
    about = {"window": window.id}
    return subjects.for_finding(
        connection, found.kind, key, window.session_id, found.details["message"], about
    )


def settle_calm_messages(connection: Connection, session_id: int) -> None:
    """Gives the review's word to each message that it has covered and that is no complaint."""
    reflections.reopen_complaints(connection, session_id)
    covered = reflections.reviewed_and_calm(connection, session_id)
    said = events.by_id(connection, [each.event_id for each in covered])
    for each in covered:
        label = "divergence" if each.has_defect else "aligned"
        found = Finding(Reflection.name, label, {"by": Review.name}, [whole(said[each.event_id])])
        judgment_id = judgments.add_finding(
            connection, each.subject_id, each.answer_id, found, Reflection.version
        )
        subjects.make_current(connection, each.subject_id, judgment_id)
