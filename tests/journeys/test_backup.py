"""`oko backup` and `oko restore`."""

import shutil
from pathlib import Path

import pytest

from support.command import KEY
from support.transcripts import Claude


@pytest.mark.slow
def test_a_backup_brings_back_a_broken_store_and_a_bad_file_changes_nothing(standalone, server):
    oko = standalone()
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    oko.choose(server)
    definition = oko.home / "definitions" / "reflection.toml"
    definition.parent.mkdir()
    definition.write_text("budget_tokens = 4000")
    defects = oko.json("run")["defects"]

    file = Path(oko.json("backup")["file"])

    assert file.stat().st_mode & 0o777 == 0o600
    assert KEY.encode() not in file.read_bytes()
    assert "already exists" in oko("backup", file, status=1).stderr
    assert "--replace" in oko("restore", file, status=1).stderr
    (cut := file.with_name("cut.zip")).write_bytes(file.read_bytes()[:-200])
    assert "nothing was changed" in oko("restore", cut, "--replace", status=1).stderr

    oko("services", "stop")
    shutil.rmtree(oko.home / "services" / "postgres" / "global")
    definition.write_text("budget_tokens = 5000")
    replaced = Path(oko.json("restore", file, "--replace")["replaced"])

    assert oko.json("defects", "list") == defects
    assert definition.read_text() == "budget_tokens = 4000"
    assert (replaced / "definitions" / "reflection.toml").read_text() == "budget_tokens = 5000"
    assert oko.json("run")["usage"] == {}
    assert oko.json("evidence", "verify")["failed"] == []
