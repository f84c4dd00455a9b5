"""A command and a worker that lock the same rows in opposite orders."""

import pytest

from oko_store.database import Lock, lock
from support.command import wait_for
from support.transcripts import Claude

pytestmark = pytest.mark.processes

WAITING = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


def test_a_folder_is_mapped_while_intake_moves_one_of_its_sessions(oko):
    session = Claude("moving", "/work/draft").turn("Start it")
    session.write(oko.user_home)
    Claude("settled", "/work/shop").turn("Open the shop").write(oko.user_home)
    oko("run", "--no-judge")
    session.directory = "/work/shop"
    session.turn("Move it").turn("Finish it").write(oko.user_home)

    # Intake is held between its session's row and the product's, and the command takes them the
    # other way round.
    with oko.database() as connection, connection.transaction():
        lock(connection, Lock.MESSAGES)
        intake = oko.start("run", "--no-judge")
        wait_for(lambda: oko.sql(WAITING) == [(1,)])
        mapping = oko.start("products", "map", "/work/draft", "shop")
        wait_for(lambda: oko.sql(WAITING) == [(2,)])

    for command in (mapping, intake):
        _, errors = command.communicate(timeout=60)
        assert command.returncode == 0, errors
    products = {product["name"]: product for product in oko.json("products", "list")}
    assert (products["shop"]["sessions"], products["shop"]["folders"]) == (2, ["/work/draft"])
