"""The places, beside the usual one, where a runtime keeps transcripts."""

import pytest

from oko.lake.discovery import discover
from oko.settings import Settings
from support.transcripts import Claude, Pi, operator_texts

COWORK = "local-agent-mode-sessions/account/team/local_1"


def found_in(home, **variables):
    settings = Settings.read({"HOME": str(home), "OKO_HOME": str(home / "oko"), **variables})
    return [(file.reader, operator_texts(file.open())) for file in discover(settings).files]


def write(session, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(session.turn("Hello").data())


@pytest.mark.parametrize(
    ("runtime", "folder"),
    [
        ("claude", f"Library/Application Support/Claude/{COWORK}/.claude/projects"),
        ("claude", f".config/Claude-3p/{COWORK}/.claude/projects"),
        ("claude", ".config/claude/projects"),
        ("claude", "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig/projects"),
        ("omp", ".omp/profiles/home/agent/sessions"),
        ("omp", ".local/share/omp/sessions"),
        ("omp", ".local/share/omp/profiles/home/sessions"),
    ],
)
def test_a_folder_is_found(tmp_path, runtime, folder):
    write(Claude() if runtime == "claude" else Pi(), tmp_path / folder / "-shop/s-1.jsonl")

    assert found_in(tmp_path) == [(runtime, ["Hello"])]


def test_coworks_audit_log_is_no_transcript(tmp_path):
    write(Claude(), tmp_path / ".config/Claude" / COWORK / "audit.jsonl")

    assert found_in(tmp_path) == []


def test_variables_move_the_folders(tmp_path):
    write(Pi(), tmp_path / ".other/agent/sessions/-shop/s-1.jsonl")
    write(Pi(), tmp_path / "kept/s-1.jsonl")

    found = found_in(
        tmp_path, PI_CONFIG_DIR=".other", PI_CODING_AGENT_SESSION_DIR=str(tmp_path / "kept")
    )

    assert sorted(found) == [("omp", ["Hello"]), ("pi", ["Hello"])]
