"""`oko connect`, with a stand-in for Codex. `test_real_connections.py` has the real programs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from oko.connecting import plugin
from oko.connecting.programs import PROGRAMS
from oko.connecting.settings_files import Original, remove_entries
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.fleet.connections import disconnect_all

MINE = '# Mine\nmodel = "gpt"\n'
OURS = '[plugins."oko@oko"]\nenabled = true\n'
TRUST = '[hooks.state."oko@oko:hooks/hooks.json:stop:0:0"]\ntrusted_hash = "a"\n'
STAND_IN = f"""#!/bin/sh
PATH=/usr/bin:/bin; config=$HOME/.codex/config.toml
case "$2 $3" in
    "marketplace add") printf '[marketplaces.oko]\\nsource = "%s"\\n' "$4" >> "$config" ;;
    add*) mkdir -p "$HOME/.codex/plugins/cache/oko"; [ "$FULL" ] && echo No space >&2 && exit 1
          printf '{OURS}' >> "$config" ;;
    *) exit 1 ;;
esac
"""


@pytest.fixture
def config(oko):
    program = oko.folder / "bin" / "codex"
    path = oko.user_home / ".codex" / "config.toml"
    for file, text in ((program, STAND_IN), (path, MINE)):
        file.parent.mkdir()
        file.write_text(text)
    program.chmod(0o755)
    oko.environment["PATH"] += f":{program.parent}"
    return path


def test_nothing_is_left_by_a_no_or_by_a_failure(oko, config):
    assert "claude is not on PATH" in oko("connect", "claude", "--yes", status=1).stderr
    assert "agree with --yes" in oko("connect", "codex", status=1).stderr
    assert str(config) in oko.on_terminal("connect", "codex", typed="\n", status=1)
    assert "No space" in oko("connect", "codex", "--yes", status=1, FULL=1).stderr

    assert (config.read_text(), [*config.parent.iterdir()]) == (MINE, [config])
    assert not [*oko.home.glob("plugins/*/")]
    assert "not connected" in oko("connect", "codex", "--undo").stdout


def test_doctor_names_what_keeps_a_connection_from_working(oko, config):
    def check(**environment):
        checks = oko.json("doctor", status=1, **environment)["checks"]
        return next(str(each) for each in checks if each["name"] == "codex plugin")

    by_hand = {"hooks": {"SessionStart": [{"hooks": [{"command": "~/bin/oko brief"}]}]}}
    config.with_name("hooks.json").write_text(json.dumps(by_hand))

    assert "gets the brief twice" in oko("connect", "codex", "--yes").stdout
    warned = check(OKO_HOST="elsewhere")
    assert all(words in warned for words in ("type /hooks", "brief twice", "other settings"))
    other = oko("connect", "codex", "--yes", status=1, OKO_HOME=oko.folder / "other")
    assert "already has a plugin of Oko's" in other.stderr
    config.write_text(config.read_text().replace("enabled = true", "enabled = false"))
    assert "is not enabled" in check()

    [undone] = disconnect_all(Settings.read(oko.variables(PATH="")))
    assert (undone.settings_files, config.read_text()) == ([config], MINE)


def test_the_launcher_gives_oko_its_own_settings_and_a_missing_one_blocks_nothing(tmp_path):
    folder, url = tmp_path / "it's $(false) `x`", "postgresql://me:p'a$s@db/oko"
    given = {"OKO_HOME": str(folder), "OKO_DATABASE_URL": url, "PATH": ".:/bin"}
    given |= {"no_proxy": "mine"}
    script = plugin.launcher(Settings.read(given), Path(sys.executable), all_products=True)
    files = plugin.files(folder, "codex", {"Stop": 1})
    [[hook]] = (e["hooks"] for e in json.loads(files["oko/hooks/hooks.json"])["hooks"]["Stop"])

    theirs = {"OKO_REDIS_URL", "OKO_MODEL_NAME", "BRAMA_URL", "PYTHONHOME", "PGHOST"}
    theirs |= {"HTTP_PROXY", "https_proxy", "All_Proxy", "SSL_CERT_FILE", "ANTHROPIC_BASE_URL"}

    def run(*command):
        agents = dict.fromkeys([*theirs, "no_proxy", "EDITOR"], "their 'own'\nOKO_a-b=* $(exit)")
        ran = subprocess.run(command, env=agents, cwd=tmp_path, capture_output=True, timeout=30)
        assert ran.returncode == 0
        return ran.stdout

    assert run("/bin/sh", "-c", hook["command"]) == b""
    folder.mkdir()
    (folder / plugin.LAUNCHER).write_text(script)
    for name in ("hook", "mcp"):  # Python stands in for Oko, and takes each for a script
        (tmp_path / name).write_text(
            "import json, os, sys; print(json.dumps([sys.argv, dict(os.environ)]))"
        )

    arguments, seen = json.loads(run("/bin/sh", "-c", hook["command"]))
    assert arguments == ["hook", "--runtime", "codex"]
    assert seen.items() >= (given | {"PATH": "/bin"}).items()
    assert seen.keys() & {*theirs, "EDITOR"} == {"EDITOR"}
    served = json.loads(run("/bin/sh", folder / plugin.LAUNCHER, "mcp"))
    assert served[0] == ["mcp", "--all-products"]
    assert "me:p" not in str(files)


@pytest.mark.parametrize(
    ("before", "now", "after"),
    [
        (None, OURS + TRUST, None),
        (None, OURS + "# later\n", "# later\n"),
        ("", OURS, ""),
        ("[plugins]\n", OURS, "[plugins]\n"),
        (MINE, MINE + "[hooks.state]\n" + TRUST, MINE),
        (MINE, MINE + OURS + "# why\n[[a]]\nb = 1\n", MINE + "# why\n[[a]]\nb = 1\n"),
        (MINE, OURS + "[plugins.other]\n", "[plugins.other]\n"),
    ],
)
def test_undoing_takes_out_only_what_connecting_caused(tmp_path, before, now, after):
    link, file = tmp_path / "config.toml", tmp_path / "dotfile"
    file.write_text(now)
    link.symlink_to(file)
    original = None if before is None else Original(before, 0o644)

    remove_entries(link, PROGRAMS["codex"].entries["config.toml"], original, {})

    assert link.is_symlink()
    assert (file.read_text() if file.exists() else None) == after


@pytest.mark.parametrize(
    "text", ["broken [", 'plugins = {"oko@oko" = {enabled = true}, other = {}}']
)
def test_a_file_that_cannot_be_edited_safely_is_left(tmp_path, text):
    (file := tmp_path / "config.toml").write_text(text)

    with pytest.raises(Refusal, match="try again"):
        remove_entries(file, PROGRAMS["codex"].entries["config.toml"], None, {})

    assert file.read_text() == text
