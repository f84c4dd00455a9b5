import hashlib

import pytest

from oko.events import Event, EventType, Sender, stored_text
from oko.masking import mask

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
def test_a_secret_becomes_the_lakes_marker(template, secret):
    marker = f"{len(secret)}:{hashlib.sha256(secret.encode()).hexdigest()[:8]}]"

    masked = mask(template.format(secret))

    assert masked in [template.format(f"[masked:{k}:{marker}") for k in ("token", "assignment")]
    assert mask(masked) == masked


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
