"""Postgres itself refuses a fact without its quote, whoever writes it."""

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.transcripts import Claude

WORDS = "Wrong: zażółć 🙂 the\r\n  order"


@pytest.fixture
def judged(oko, model):
    Claude().turn("Sort by date", "Sorted by name.").turn(WORDS).write(oko.user_home)
    oko("run")
    with oko.database() as connection:
        yield connection


@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        (
            "INSERT INTO citations SELECT judgment_id, event_id, 1, 'never said' FROM citations",
            "the quote is not the text of event",
        ),
        ("UPDATE citations SET quote = quote || '!'", "the quote is not the text of event"),
        ("UPDATE citations SET quote = ''", "citations_quote_check"),
        ("DELETE FROM citations", "has no citation"),
        (
            "INSERT INTO judgments (subject_id, fingerprint, version, label, details, author)"
            " SELECT id, fingerprint, 1, 'correction', '{}', 'forger' FROM subjects",
            "has no citation",
        ),
        ("UPDATE judgments SET label = 'aligned'", "a judgment never changes"),
        ("UPDATE events SET text = 'rewritten'", "never change"),
        ("UPDATE events SET sender = 'operator'", "never change"),
        ("DELETE FROM events WHERE text = 'Sorted by name.'", "citations"),
        ("INSERT INTO defects (title) VALUES ('Hearsay')", "has no evidence"),
        ("DELETE FROM defect_evidence", "has no evidence"),
    ],
)
def test_direct_sql_cannot_forge_or_strand_a_fact(judged, statement, refusal):
    with pytest.raises(psycopg.IntegrityError, match=refusal):
        judged.execute(statement)


def test_postgres_accepts_exactly_the_spans_that_python_does(judged):
    [(event, judgment)] = judged.execute(
        "SELECT event_id, min(judgment_id) FROM citations WHERE quote = %s GROUP BY 1", (WORDS,)
    )
    offsets = st.integers(1, len(WORDS) - 1)

    @given(offsets, st.integers(1, 12), st.integers(-1, 1))
    def check(start, length, shift):
        quote = WORDS[start : start + length]
        values = (judgment, event, max(1, start + shift), quote)
        try:
            with judged.transaction(force_rollback=True):
                judged.execute("INSERT INTO citations VALUES (%s, %s, %s, %s)", values)
            accepted = True
        except psycopg.IntegrityError:
            accepted = False
        assert accepted == WORDS.startswith(quote, values[2])

    check()


def test_verify_counts_every_citation_and_finds_one_changed_with_the_triggers_off(oko, judged):
    assert oko.json("evidence", "verify") == {"citations": 10, "verified": 10, "failed": []}

    judged.execute("SET session_replication_role = replica")
    judged.execute("UPDATE events SET text = 'Sorted by date.' WHERE text = 'Sorted by name.'")

    report = oko.json("evidence", "verify", status=1)
    assert report["verified"] == 8
    assert [breach["defect"] for breach in report["failed"]] == ["defect-1", None]  # its shape
