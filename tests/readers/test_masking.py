import json
import random
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oko.events import Event, EventType, Sender, stored_text
from oko.masking import MASK_MARKER, mask, masked

RANDOM = "a1B2c3D4" * 5
PRIVATE_KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("use {} now", f"sk-ant-api03-{RANDOM}"),
        ("use {} now", f"sk-{RANDOM}"),
        ("use {} now", f"ghp_{RANDOM}"),
        ("use {} now", f"glpat-{RANDOM}"),
        ("use {} now", f"xoxb-{RANDOM}"),
        ("use {} now", f"AIza{RANDOM}"),
        ("use {} now", f"hf_{RANDOM}"),
        ("use {} now", "AKIA" + "A1B2" * 4),
        ("use {} now", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("key:\n{}\nend", PRIVATE_KEY),
        ("Authorization: Bearer {}", RANDOM),
        ("postgres://app:{}@db.example/shop", "p@ss-w0rd"),
        ("export DB_PASSWORD={}", "hunter2"),
        ('{{"apiKey": "{}"}}', RANDOM),
        ("password: '{}'", "correct horse"),
        ("DB_PASSWORD={}; make", "Tr0ub4dor&3x;yz"),
        ("DB_PASSWORD={} && make", "$uperS3cret!"),
        ("DB_PASSWORD={}", "my.pass.word"),
        ("https://example.com/?token={}&page=2", RANDOM),
        ("curl -s -u admin:{} https://example.com", "Hunter2secret"),
        ("mysql -u root -p{} shop", "Hunter2secret"),
        ("-H 'Cookie: {}'", f"session={RANDOM}; theme=dark"),
        ("AWS_SECRET_ACCESS_KEY={}", f"/{RANDOM}"),
        ('{{"password": "{}"}}', "*x9Kq2mz!"),
        ("PASSWORD={}", "%x9Kq2mz"),
        ("db:\n  password: {}\n", "correcthorse"),
        ("password: {}", "12345678"),
        ("api_key: {}", "abcdefghijklmnopqrstuvwxyzABCD"),
        ("Server=x;Uid=sa;Pwd={};", "S3cretPw1"),
        ("postgres://app:{}@db.example/shop", "pa/ss1"),
        ("https://{}@example.com/shop.git", RANDOM),
        ("login --token {}", RANDOM),
    ],
)
def test_a_secret_becomes_a_marker_that_says_nothing_of_it(template, secret):
    hidden = mask(template.format(secret))

    assert hidden in [template.format(f"[masked:{kind}]") for kind in ("token", "assignment")]
    assert mask(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "git checkout fix/task-runner-keeps-its-queue-after-a-restart",
        "/home/me/risk-assessment-and-mitigation-planning/src/KeyStore2.java",
        "git@example.com:shop/api.git https://example.com:8443/a@b",
        "def login(password: str, token = read_token()):",
        "API_KEY=$API_KEY max_tokens=4096 password=None",
        "connect(password=settings.db.password) PASSWORD=${SECRET} mysql -u root -p shop",
        "git show fix-token:src/app.py auth/token:3f786850e387550fdab836ed7e6dc881de23001b",
        "feature/sk-ant-migration-to-the-new-client src/secret:12:foo",
        "PWD=/home/me/Projects/Shop2/source/orders\n    password: str\n",
        "the tests pass: 14 of 14",
    ],
)
def test_what_evidence_needs_is_left_alone(text):
    assert mask(text) == text


def test_tool_text_is_cut_without_exposing_half_a_secret():
    text = "x " * 1990 + f"ghp_{RANDOM}" + " y" * 50_000

    stored = stored_text(Event(line=1, type=EventType.TOOL_RESULT, sender=Sender.TOOL, text=text))

    assert "[cut: " in stored
    assert "ghp_" not in stored
    assert stored_text(Event(line=1, sender=Sender.OPERATOR, text="y " * 50_000)) == "y " * 50_000


CASES = json.loads(Path(__file__).with_name("masking.json").read_text())
ALPHANUMERIC = string.ascii_letters + string.digits
SHAPES = {
    "{word}": (ALPHANUMERIC, 16),
    "{hex}": ("0123456789abcdef", 32),
    "{base64}": (ALPHANUMERIC + "+/", 64),
    "{long}": (ALPHANUMERIC + "+/", 576),
}


def made_up(shape, seed):
    alphabet, length = SHAPES[shape]
    return "".join(random.Random(seed).choices(alphabet, k=length))


def surroundings(text):
    longer = f"Here it is:\n{text}\nand so on, café."
    coloured = f"\x1b[1;32m{text}\x1b[0m\n"
    escaped = [json.dumps({"output": each}) for each in (longer, coloured)]
    return [text, longer, coloured, *escaped, json.dumps(escaped[0])]


@pytest.mark.parametrize("form", CASES["hide"])
def test_no_part_of_a_secret_survives_in_any_surroundings(form):
    shape = next(shape for shape in SHAPES if shape in form)
    for secret in (made_up(shape, seed) for seed in range(10)):
        for text in surroundings(form.replace(shape, secret)):
            hidden = mask(text)

            assert secret[:6] not in hidden
            assert secret[-6:] not in hidden
            assert mask(hidden) == hidden


@pytest.mark.parametrize("line", CASES["keep"])
def test_code_is_left_alone_in_any_surroundings(line):
    for text in surroundings(line):
        assert mask(text) == text


@pytest.mark.parametrize("code", ["\x1b[32m", "word\x1b[m", "\\u001b[0;1m"])
def test_a_token_straight_after_a_colour_code_is_masked(code):
    assert mask(f"{code}ghp_{RANDOM}") == f"{code}[masked:token]"


@pytest.mark.parametrize("margin", ["{:6}\t", "{:6}→", "{}: ", "deploy/id.pem-{}-", "+", "{} | "])
def test_a_private_key_with_numbered_lines_and_no_end_is_masked(margin):
    body = [made_up("{base64}", seed) for seed in range(4)]
    lines = [PRIVATE_KEY.splitlines()[0], *body]
    printed = "\n".join(margin.format(number) + line for number, line in enumerate(lines, 1))

    for text in surroundings(printed):
        assert not any(line[:8] in mask(text) or line[-8:] in mask(text) for line in body)
    assert mask(f"{printed}\nThat is all.").endswith("]\nThat is all.")


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        ("PASS=[masked:assignment:7:0123abcd] ok", "PASS=[masked:assignment] ok"),
        ("[masked:entropy:40:0123abcd]", "[masked:entropy]"),
        ("[masked:token:7:0123a\n[cut: 9 characters]\n", "[masked:token]\n[cut: 9 characters]\n"),
        ("[cut: 9 characters]\nent:7:0123abcd] ok", "[cut: 9 characters]\n[masked:token] ok"),
    ],
)
def test_an_older_marker_loses_its_length_and_hash(stored, sent):
    assert mask(stored) == sent
    assert MASK_MARKER.search(sent)


PIECES = [*"=:\"' \n\\@,;[]", "password", "token", "://", "curl -u ", "\x1b[0m", "hunter2", RANDOM]


@given(st.lists(st.sampled_from([*PIECES, "ghp_", "Bearer ", "[masked:token:7:0123abcd]"])))
def test_masking_is_idempotent_and_maps_each_place_both_ways(pieces):
    text = "".join(pieces)

    assert mask(mask(text)) == mask(text)
    if edited := masked(text):
        for at, character in enumerate(edited.text):
            start, end = edited.source(at, at + 1)
            image = edited.image(start, end)
            assert image == character == text[start:end] or MASK_MARKER.fullmatch(image)


@pytest.mark.parametrize("margins", [("     1\t", "     2\t"), ("1→", "2→"), ("+", "+")])
def test_a_block_is_masked_in_a_listing_or_a_diff(margins):
    secret = "vb6B" + "SU3jbrDHMJD9"
    assert secret not in mask(f"{margins[0]}password: |\n{margins[1]}  {secret}\n")
