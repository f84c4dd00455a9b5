"""Text that was stored under older masking rules is masked when it is sent."""

import pytest

from oko.events import EventType, Sender, StoredEvent
from oko.evidence import as_shown, locate, whole
from support.transcripts import Claude

SECRET = "Zq7x" + "K2mV9wRb4TnY"
OLD_MARKER = "[masked:assignment:7:f52fbd32]"
STORE_UNMASKED = f"""
    CREATE FUNCTION unmask() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        NEW.text = replace(replace(NEW.text, 'HIDDEN', 'DBPASS={SECRET}'), 'OLD', '{OLD_MARKER}');
        RETURN NEW;
    END $$;
    CREATE TRIGGER unmask BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION unmask()
"""


def test_no_secret_or_hash_is_sent_and_quotes_are_spans_of_the_stored_text(oko, model):
    session = Claude().user("HIDDEN é OLD sort the rows by date")
    session.call("psql prod HIDDEN -c 'update rows'", "HIDDEN 4 passed")
    # The end that a reading is shown starts inside the secret.
    session.agent("Sorted by name. HIDDEN " + "x" * 514)
    session.turn("HIDDEN Wrong order, by date please OLD").write(oko.user_home)
    oko.sql(STORE_UNMASKED)

    assert oko.json("run")["complete"]

    asked = {call.question for call in model.calls}
    assert asked >= {"reading", "reflection", "shape", "review"}
    [product] = oko.sql("SELECT name FROM products")[0]
    brief = oko("brief", "--product", product, "--json").stdout
    assert "Wrong order" in brief
    sent = "".join(call.sent.decode() for call in model.calls) + brief
    assert "DBPASS=[masked:assignment]" in sent
    assert not [part for part in (SECRET[:4], SECRET[-4:], "f52fbd32", ":7:") if part in sent]
    cited = oko.sql("SELECT text, start, quote FROM citations JOIN events e ON e.id = event_id")
    assert any(SECRET in text for text, _, _ in cited)
    assert all(text.startswith(quote, start) for text, start, quote in cited)
    assert not any(SECRET[-4:] in quote for _, _, quote in cited)
    assert any(start > 0 and quote.startswith("Wrong order") for _, start, quote in cited)
    assert oko.sql("SELECT count(*) FROM judgments WHERE label = 'found'") == [(1,)]


def said(text):
    return StoredEvent(1, EventType.USER, Sender.OPERATOR, text)


@pytest.mark.parametrize(
    ("quote", "stored"),
    [
        ("Use DBPASS", "Use DBPASS"),
        ("then stop", "then stop"),
        ("=[masked:assignment] and", "and"),
        ("and [masked:assignment], then", f"and {OLD_MARKER}, then"),
        ("[masked:assignment]", None),
        (SECRET, None),
    ],
)
def test_a_quote_maps_to_the_stored_text_without_its_secret(quote, stored):
    text = f"Use DBPASS={SECRET} and {OLD_MARKER}, then stop"

    span = locate(quote, said(text))

    assert (span and span.quote) == stored
    assert span is None or text.startswith(span.quote, span.start)


def test_an_older_quote_of_part_of_a_secret_is_masked_as_its_event_is():
    assert as_shown(f"{SECRET[5:]} now", said(f"DBPASS={SECRET} now")) == "[masked:assignment] now"


def test_an_event_that_is_only_a_secret_is_cited_without_it():
    assert whole(said(f"glsa_{SECRET}{SECRET}")).quote == "g"
