"""No field of another program's file can be taken on trust."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oko.events import stored_text
from oko.lake.native.claude import ClaudeTranscript
from oko.refusals import Refusal
from support.transcripts import READERS, Claude, operator_texts

any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("type"), inner),
    max_leaves=3,
)


def slots(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from slots(node[key])


@pytest.mark.parametrize(("writer", "reader"), READERS.items())
def test_a_field_of_any_type_costs_at_most_its_own_record(tmp_path, writer, reader):
    @settings(max_examples=200)
    @given(st.data(), any_json)
    def check(data, value):
        session = writer().user("First").call("ls", "a.py").agent("Done.")
        node, key = data.draw(st.sampled_from([s for r in session.records for s in slots(r)]))
        node[key] = value
        path = session.turn("Last").write(tmp_path)
        try:
            events = list(reader(path).events())
        except Refusal:
            assert key == "lake_schema"
            return
        assert [stored_text(event) for event in events][-2:] == ["Last", "Done."]

    check()


@pytest.mark.parametrize(("writer", "reader"), READERS.items())
def test_whatever_the_operator_typed_comes_back_whole(tmp_path, writer, reader):
    @given(st.lists(st.text(min_size=1).map(lambda text: f"a{text}z"), max_size=4))
    def check(messages):
        session = writer()
        for words in messages:
            session.turn(words)
        assert operator_texts(reader(session.write(tmp_path))) == messages

    check()


@pytest.mark.parametrize(("writer", "reader"), READERS.items())
def test_a_file_cut_anywhere_reads_as_the_start_of_the_whole(tmp_path, writer, reader):
    session = writer().turn("Zażółć").call("ls").turn("Second").turn("Third")
    whole = session.data()

    @given(st.integers(0, len(whole)))
    def check(length):
        transcript = reader(session.write(tmp_path, whole[:length]))
        texts = operator_texts(transcript)
        assert texts == ["Zażółć", "Second", "Third"][: len(texts)]
        assert transcript.tally.rejected == 0

    check()


def test_deep_nesting_is_refused_by_name(tmp_path):
    session = Claude().turn("Kept")
    deep = [b'{"a":' * depth + b"1" + b"}" * depth + b"\n" for depth in (201, 100_000)]
    transcript = ClaudeTranscript(session.write(tmp_path, b"".join(deep) + session.data()))

    assert operator_texts(transcript) == ["Kept"]
    assert json.dumps(transcript.tally.rejections).count("deeper than 200 levels") == 2
