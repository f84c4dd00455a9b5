def test_commands_that_start_together_migrate_once(oko):
    commands = [oko.start("status") for _ in range(4)]

    assert [(command.communicate()[1], command.returncode) for command in commands] == [("", 0)] * 4
    assert oko.sql("SELECT count(*) FROM store") == [(1,)]


def test_a_database_from_a_newer_oko_is_refused_by_name(oko):
    oko("status")
    oko.sql("INSERT INTO oko_migrations (name) VALUES ('9999_telepathy')")

    for command in ("status", "run"):
        refusal = oko(command, status=1).stderr
        assert "written by a newer Oko: it has migration 9999_telepathy" in refusal
