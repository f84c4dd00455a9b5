"""A file that grows is read from where the last read stopped, and ends as one read would."""

import psycopg
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from oko.lake import records
from oko.lake.discovery import source_file
from oko.questions.reflection import Reflection
from oko.settings import Settings
from oko_actors.registers.transcripts import store
from oko_actors.stages import STAGES
from oko_store.sessions import turns
from support.codex import CurrentCodex
from support.more_transcripts import MORE_READERS, Copilot, Cursor, Gemini, GeminiDocument, OpenCode
from support.transcripts import READERS, Claude, Codex, Droid, Kimi, Lake, Pi

STORED = """
    SELECT position, line, type, sender, e.at, call_id, is_error, tool_name, e.model, text, ordinal,
           (SELECT (events, first_at, directory)::text FROM sessions),
           (SELECT (rejected, pending, unknown_types)::text FROM sources)
    FROM current_events e LEFT JOIN messages m ON m.event_id = e.id ORDER BY position
"""
ASKED = "SELECT key, fingerprint FROM subjects WHERE question = 'reflection' AND NOT retired"
RESUMING = [Claude, Codex, CurrentCodex, Pi, Droid, Kimi, Copilot, Cursor]
STEPS = [
    lambda session, words: session.user(words),
    lambda session, words: session.agent(words),
    lambda session, words: session.call(words, "out"),
    lambda session, words: (
        session.call(words, "no", 1) if type(session) not in (Lake, Cursor) else session
    ),
    lambda session, words: session.raw({"type": "hologram"}),
]


def queue(session, operation, words, **fields):
    record = {"type": "queue-operation", "operation": operation, "content": words}
    return session.raw(record | {"timestamp": session.tick(), **fields})


OWN_STEPS = {
    Claude: [
        lambda session, words: queue(session, "enqueue", words),
        lambda session, words: queue(session, "remove", words, reason="absorbed_mid_turn"),
        lambda session, words: session.raw(session.records[0]) if session.records else session,
    ],
    Codex: [
        lambda session, words: session.sent(words),
        lambda session, words: session.record("event_msg", type="user_message", message=words),
    ],
    CurrentCodex: [
        lambda session, words: session.script(f'await tools.exec_command({{cmd: "{words}"}})'),
        lambda session, words: session.ran(words, "no", 1),
        lambda session, words: session.printed(words),
        lambda session, words: session.goal(words),
    ],
    Kimi: [
        lambda session, words: session.typed(words, "turn.steer"),
        lambda session, words: session.delivered(words, kind="user"),
    ],
}


def read(connection, oko, path, writer):
    reader = (
        "lake"
        if writer is Lake
        else (READERS | MORE_READERS)[Codex if writer is CurrentCodex else writer].runtime
    )
    file = source_file(path, reader)
    return store(connection, Settings.read(oko.variables()), STAGES, file, file.open())


@pytest.mark.parametrize("writer", [*RESUMING, Gemini, Lake])
@pytest.mark.slow
def test_appending_in_any_pieces_gives_the_events_of_one_read(oko, writer):
    step = st.tuples(st.sampled_from(STEPS + OWN_STEPS.get(writer, [])), st.sampled_from("AB"))

    def stored_after(session, sizes):
        with connection.transaction(force_rollback=True):
            for size in sizes:
                read(connection, oko, session.write(oko.user_home, session.data()[:size]), writer)
            [(session_id,)] = connection.execute("SELECT id FROM sessions")
            whole = map(Reflection.subject, turns.of_session(connection, session_id))
            assert dict(connection.execute(ASKED).fetchall()) == {
                s.key: s.fingerprint for s in whole
            }
            return connection.execute(STORED).fetchall()

    @settings(max_examples=20, phases=[Phase.generate])
    @given(st.lists(step, min_size=2, max_size=10), st.data())
    def check(steps, data):
        session = writer().user("First")
        for add, words in steps:
            add(session, words)
        whole = session.data()
        ends = [place + 1 for place, byte in enumerate(whole) if byte == ord("\n")]
        sizes = st.sampled_from(ends) | st.integers(ends[0], len(whole))
        cuts = sorted(data.draw(st.sets(sizes, min_size=1, max_size=5)))
        assert stored_after(session, [*cuts, None]) == stored_after(session, [None])

    with psycopg.connect(oko.environment["OKO_DATABASE_URL"], autocommit=True) as connection:
        check()


@pytest.mark.parametrize("writer", [GeminiDocument, OpenCode])
def test_a_session_that_is_rewritten_as_it_grows_gives_the_events_of_one_read(oko, writer):
    @settings(max_examples=10, phases=[Phase.generate])
    @given(st.lists(st.tuples(st.sampled_from(STEPS[:4]), st.sampled_from("AB")), max_size=6))
    def check(steps):
        session = writer().user("First")
        with connection.transaction(force_rollback=True):
            read(connection, oko, session.write(oko.user_home), writer)
            for add, words in steps:
                result = read(connection, oko, add(session, words).write(oko.user_home), writer)
                assert result["superseded"] == 0
            in_pieces = connection.execute(STORED).fetchall()
        with connection.transaction(force_rollback=True):
            read(connection, oko, session.write(oko.user_home), writer)
            assert connection.execute(STORED).fetchall() == in_pieces

    with psycopg.connect(oko.environment["OKO_DATABASE_URL"], autocommit=True) as connection:
        check()


@pytest.mark.parametrize("writer", RESUMING)
def test_only_the_new_lines_of_a_grown_file_are_parsed(oko, writer, monkeypatch):
    session, parsed, parse = writer().turns(100), [], records.parse_record
    with psycopg.connect(oko.environment["OKO_DATABASE_URL"]) as connection:
        read(connection, oko, session.write(oko.user_home), writer)
        monkeypatch.setattr(
            records, "parse_record", lambda line: parsed.append(line) or parse(line)
        )

        result = read(connection, oko, session.turn("More").write(oko.user_home), writer)

    assert result["events"] == 2
    assert len(parsed) < 10
