import shutil
import signal
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from oko.model.compatible import Compatible
from oko.model.declaration import write_declaration
from oko.settings import Settings
from oko_store.migrate import migrate
from support.command import KEY, PROJECT, Oko
from support.model_server import ModelServer
from support.stand_in_agent import StandIn
from support.terminal import Terminal
from support.transcripts import READERS
from support.workshop import Workshop

MEMORY = Path("/dev/shm")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# A suite that runs in the background would pass on its own deafness to Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="Start a new Python for every process.")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """Code that a test calls directly must not find the user's own folders either."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("OKO_HOME", str(tmp_path / "oko"))


@pytest.fixture(scope="session")
def in_memory(tmp_path_factory):
    """A folder in memory where there is room, since each test copies and drops a database."""
    if not (MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 4 * 2**30):
        yield tmp_path_factory.mktemp("servers")
        return
    with tempfile.TemporaryDirectory(prefix="oko-tests-", dir=MEMORY) as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def servers(in_memory, pytestconfig):
    """One real Postgres and one real Valkey, started as Oko starts them."""
    owner = Oko(in_memory)
    owner.is_warm = not pytestconfig.getoption("cold")
    owner("passes", "list", timeout=900)
    owner.sql("ALTER SYSTEM SET fsync = off")  # making and dropping a database would wait for it
    owner.sql("ALTER SYSTEM SET full_page_writes = off")
    owner.sql("SELECT pg_reload_conf()")
    yield {name: service["url"] for name, service in owner.json("services", "status").items()}
    owner.close()


@pytest.fixture(scope="session")
def template(servers):
    """A migrated database to copy. Commands with services of their own still migrate theirs."""
    with psycopg.connect(servers["postgres"], autocommit=True) as admin:
        admin.execute("CREATE DATABASE migrated")
    url = servers["postgres"].replace("/postgres?", "/migrated?")
    with psycopg.connect(url, autocommit=True) as connection:
        migrate(connection)
        # Or each copy would check and rewrite the catalogue's new rows as it first reads them.
        catalogue = """SELECT string_agg(relname, ', ') FROM pg_class WHERE relkind = 'r'
                       AND relnamespace = 'pg_catalog'::regnamespace AND NOT relisshared"""
        [tables] = connection.execute(catalogue).fetchone()
        connection.execute(f"VACUUM (FREEZE, ANALYZE) {tables}")
    return "migrated"


@pytest.fixture
def oko(tmp_path, servers, template, pytestconfig, request):
    """The installed command, with an empty database of its own.

    It does its jobs itself, one at a time, unless the test is marked `processes`.
    """
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(servers["postgres"], autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        url = servers["postgres"].replace("/postgres?", f"/{name}?")
        command = Oko(tmp_path, OKO_DATABASE_URL=url, OKO_REDIS_URL=servers["redis"])
        command.is_warm = not pytestconfig.getoption("cold")
        command.forks_workers = bool(request.node.get_closest_marker("processes"))
        command.sql("UPDATE store SET id = DEFAULT")
        yield command
        command.close()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def standalone(tmp_path, servers, pytestconfig):
    """Makes commands that run their own services, each in the named folder."""
    made = []

    def make(name="standalone", **environment):
        made.append(Oko(tmp_path / name, **environment))
        made[-1].is_warm = not pytestconfig.getoption("cold")
        return made[-1]

    yield make
    for command in made:
        command.close()


@pytest.fixture
def server():
    started = ModelServer()
    yield started
    started.close()


@pytest.fixture
def model(oko, server):
    """A scripted model that `oko` has been told to ask."""
    service = Compatible(server.origin, "scripted", KEY)
    write_declaration(Settings.read(oko.variables()).provider_path, service)
    return server


@pytest.fixture
def claude(oko):
    stand_in = StandIn(oko.folder / "stand-in", "claude")
    oko.environment["PATH"] = f"{stand_in.path.parent}:{oko.environment['PATH']}"
    oko.environment |= dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
    return stand_in


@pytest.fixture
def workshop(oko):
    made = Workshop(oko)
    yield made
    made.close()


@pytest.fixture
def terminal():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    private = Terminal()
    yield private
    private.close()


@pytest.fixture
def corpus(tmp_path):
    """A scratch copy of the real transcripts, where they lie beside the project."""
    source = PROJECT.parent / "shared" / "corpus"
    if not source.is_dir():
        pytest.skip("the corpus of real transcripts is not beside the project")
    copy = shutil.copytree(source, tmp_path / "corpus", copy_function=shutil.copyfile)
    for folder in (copy, *filter(lambda path: path.is_dir(), copy.rglob("*"))):
        folder.chmod(0o700)
    return copy


@pytest.fixture
def read(tmp_path):
    """Writes a made-up session, or other bytes in its place, and opens it with its reader."""
    return lambda session, data=None: READERS[type(session)](session.write(tmp_path, data))
