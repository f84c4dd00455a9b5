"""What counts as Oko's, among files, units and processes."""

from unittest.mock import Mock

import pytest

from oko import footprint
from oko.settings import Settings
from oko_api.operations.fleet.uninstall import find_installation
from oko_workers.running import is_oko
from oko_workers.services import units

OKOS = (
    "services/lock services/postgres/PG_VERSION services/postgres/base/1 logs/workers.log "
    "hosts/0123456789abcdef judge-provider.json marks/ended/claude:1 demo-home/sessions/claude/a "
    "programs/valkey.lock programs/valkey/bin/a "
    "programs/downloads/index/a models/a/b/lock models/a/b/model.gguf"
)
THE_USERS = (
    "notes.txt logs/nginx.log services/api/main.go services/valkey/valkey.conf hosts/web "
    "plugins/mine/a restore-database/a.sql environment definitions/review.toml marks/2026.csv "
    "api-token/readme programs/mine/a programs/postgresql-16/a programs/downloads/a.iso "
    "models/c/d/model.gguf .claude/projects/shop/a.jsonl replaced-20260101-080000-000001/a"
)


def make(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def clear(folder):
    """Returns the files that are left."""
    footprint.remove(folder, [*footprint.in_home(folder), *footprint.in_cache(folder)])
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("is_linked", [False, True])
def test_only_okos_files_leave_a_shared_folder(tmp_path, is_linked):
    make(tmp_path / "real", f"{OKOS} {THE_USERS}")
    (tmp_path / "link").symlink_to("real")

    assert clear(tmp_path / ("link" if is_linked else "real")) == {*THE_USERS.split()}


def test_a_folder_that_was_never_a_home_loses_nothing(tmp_path):
    alike = "sources.json logs/postgres.log services/postgres/PG_VERSION programs/valkey/a"
    make(tmp_path, alike)

    assert clear(tmp_path) == {*alike.split()}


def test_an_interrupted_removal_still_knows_the_store(tmp_path, monkeypatch):
    make(tmp_path, OKOS)
    with monkeypatch.context() as patched:
        patched.setattr(footprint.shutil, "rmtree", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            clear(tmp_path)

    assert clear(tmp_path) == set()


def test_a_store_that_an_outside_one_has_replaced_is_not_removed(tmp_path):
    make(tmp_path, OKOS)
    outside = f"postgresql:///none?host={tmp_path}"
    given = {"HOME": str(tmp_path), "OKO_HOME": str(tmp_path), "OKO_DATABASE_URL": outside}

    found = find_installation(
        Settings.read(given | {"OKO_CACHE_DIR": str(tmp_path)}), keep_cache=True
    )

    assert tmp_path / "judge-provider.json" in found.data
    assert tmp_path / "services/postgres" not in found.data


def test_a_link_in_the_home_is_not_followed_and_the_emptied_home_goes(tmp_path):
    make(tmp_path, "home/services/lock disk/PG_VERSION")
    (tmp_path / "home/services/postgres").symlink_to(tmp_path / "disk")

    clear(tmp_path / "home")

    assert sorted(path.name for path in tmp_path.rglob("*")) == ["PG_VERSION", "disk"]


@pytest.mark.parametrize(
    ("write", "place"),
    [
        (units.systemd_unit, ".config/systemd/user/{}.service"),
        (units.launchd_unit, "Library/LaunchAgents/{}.plist"),
    ],
)
def test_only_this_homes_unit_is_found(tmp_path, write, place):
    own, other = (
        Settings.read({"HOME": str(tmp_path), "OKO_HOME": str(tmp_path / name)})
        for name in ('100% "mine"', "other")
    )
    texts = {"a": write(own, tmp_path / "oko"), "oko": write(other, tmp_path), "b": "<?xml no"}
    for name, text in texts.items():
        make(tmp_path, place.format(name))
        (tmp_path / place.format(name)).write_text(text)

    assert units.installed_units(own) == [tmp_path / place.format("a")]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/v/bin/python3 -E /v/bin/oko serve", True),
        ("/v/bin/python -P -m oko_workers.process", True),
        ("Python -P -m oko_api.hook.end", True),
        ("vim oko", False),
        ("python -m pytest oko", False),
        ("", False),
    ],
)
def test_a_process_is_known_by_what_python_runs(command, expected):
    assert is_oko(command.split()) is expected
