"""Reading a checkout, whatever its configuration."""

import subprocess

from oko.git import Checkout


def test_a_line_is_blamed_although_the_file_of_ignored_commits_is_absent(tmp_path):
    (tmp_path / "a.txt").write_text("one line\n")
    for command in (
        "init",
        "add a.txt",
        "-c user.name=Me -c user.email=me@example.com commit -m First",
        "config blame.ignoreRevsFile .git-blame-ignore-revs",
    ):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    checkout = Checkout(tmp_path)
    head = checkout.commit("HEAD")

    assert checkout.blame(head, "a.txt", 1) == head
