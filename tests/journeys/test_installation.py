"""The wheel, and the command that it installs."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.command import PROJECT
from support.transcripts import Claude

pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


@pytest.fixture
def checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*_cache", ".build", ".git", "__pycache__", "dist")
    return shutil.copytree(PROJECT, tmp_path / "checkout", ignore=ignored)


def wheel(checkout):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=checkout)
    [built] = (checkout / "dist").iterdir()
    folders = {name.partition("/")[0] for name in zipfile.ZipFile(built).namelist()}
    assert all(folder.startswith("oko") for folder in folders)
    return shutil.move(built, checkout.parent)


def git_url(checkout):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init",), ("add", "."), (*identity, "commit", "-m", "Everything")):
        run("git", *step, cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_beside_another_projects_api_and_store(oko, model, checkout, tmp_path, source):
    prefix = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    # The dependencies are borrowed by path, which leaves out the checkout's editable install.
    [packages] = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    pip = (prefix / "bin" / "python", "-m", "pip", "install", "--ignore-installed")
    run(*pip, "--no-deps", "--no-index", "--no-build-isolation", source(checkout))
    shutil.rmtree(checkout)
    for name in ("api", "store", "workers", "oko_workers"):
        (oko.folder / name).mkdir()
        (oko.folder / name / "__init__.py").write_text("raise SystemExit('not part of Oko')")
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    oko.program = [prefix / "bin" / "oko"]

    assert len(oko.json("run")["defects"]) == 1
    assert list(packages.glob("oko_api/demo/*/*.jsonl"))
