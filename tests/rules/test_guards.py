"""What each kind of guard matches, from a hook's event and from the stored call alike."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oko.guards.acts import act_of, act_of_stored
from oko.guards.guard import KINDS, Guard, checked
from oko.guards.matching import is_unchecked, stops
from oko.lake.content import input_text
from oko.refusals import Refusal
from support.checkouts import checkout, worktree

SHOP = "/gone/shop"


def is_stopped(kind, pattern, arguments, tool="Bash", directory=SHOP):
    arguments = {"command": arguments} if isinstance(arguments, str) else arguments
    guard = checked(kind, pattern)
    live = stops(guard, act_of(tool, arguments, directory))
    assert stops(guard, act_of_stored(tool, input_text(arguments), directory)) == live
    return live


DELETING = [
    "cd a && git branch -D x",
    "git branch | grep -v main | xargs -n 1 git branch -D",
    "git branch | xargs -I {} sh -c 'git branch -D {}'",
    "(cd a; git branch -D x) 2>&1 | tail",
    "{ git branch -D x; }",
    'for b in $(git branch); do git branch -D "$b"; done',
    "while read b; do\n  git branch -D $b\ndone < list",
    "if ! git branch -D x; then :; fi",
    "case $b in main) ;; *) git branch -D $b;; esac",
    "x=$(case $b in a) git branch -D $b;; esac)",
    'echo "gone: $(git branch -D x)"',
    "echo `git branch -D x`",
    "diff <(git branch -D x) y",
    ">log 2>&1 git branch -D x",
    "/bin/bash -lc 'cd a; git branch -D x'",
    "bash -euo pipefail -c \"sh -c 'git branch -D x'\"",
    "bash <<'EOF'\ngit branch -D x\nEOF",
    "cat <<EOF\n$(git branch -D x)\nEOF",
    "cat <<-EOF\n\tit's text\n\tEOF\ngit branch -D x",
    "git commit -m \"$(cat <<'EOF'\nDon't (ever\nEOF\n)\" && git branch -D x",
    "echo $((1 << 2))\ngit branch -D x",
    "# it's time\ngit branch -D x",
    "echo ${#x} a#b; git branch -D x",
    "sudo -u me env A=1 timeout -s KILL 5 nice -n 1 command git branch -D x",
    "eval 'git branch' -D x",
    r"find . -name .git -execdir git branch -D x \;",
    "A=1 B='a b' /usr/bin/git -C dir -c a=b --no-pager branch -D x",
    "git branch x -D",
    "git branch -rD origin/x",
    "git branch --delete --force x",
    "git \\\n  branch '-D' x",
    '\\g"i"t branch -D x',
    "clean() { git branch -D x; }; clean",
    "function clean { git branch -D x; }; clean",
]
HARMLESS = [
    "echo 'git branch -D x'",
    "echo git branch -D x",
    'echo "a; git branch -D x"',
    "echo '$(git branch -D x)' \"\\`git branch -D x\\`\"",
    r"echo $'it\'s; git branch -D x'",
    "git branch -d x",
    "git branch -d x; ls -D",
    "git branch -- -D",
    "ls # && git branch -D x",
    "cat > notes <<'EOF'\ngit branch -D x\n$(git branch -D x)\nEOF",
    "cat <<A <<B\nA\ngit branch -D x\nB",
    "git commit -m \"$(cat <<'EOF'\nNever run\ngit branch -D x\nEOF\n)\"",
    "git log --grep branch -D",
    "grep -rn 'git branch -D' .",
    "command -v git branch -D",
    "bash script.sh 'git branch -D x'",
    "bash -c 'echo $1' _ 'git branch -D x'",
    "words=(git branch -D x)",
    "for word in git branch -D; do :; done",
    "legit branch -D x",
]


@pytest.mark.parametrize("line", DELETING + HARMLESS)
def test_a_command_is_stopped_wherever_the_shell_would_run_it(line):
    assert is_stopped("stop_command", "git branch -D", line) == (line in DELETING)


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("rm -rf", "rm -fr a", True),
        ("rm -rf", "rm a -R --force", True),
        ("rm -rf", "rm -r a", False),
        ("rm -rf", "git rm -rf a", False),
        ("rm -rf build", "rm -rf dist ./build/", True),
        ("rm -rf /", "rm -rf /tmp/a", False),
        ("git push --force", "git push origin main --force", True),
        ("git push --force", "git push -uf origin main", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push", "git stash push", False),
        ("git push origin main", "git push -u origin main", True),
        ("git push origin main", "git push origin topic", False),
        ("git commit --no-verify", "git commit -nm x", True),
        ("git commit --no-verify", "git commit -m --no-verify", False),
        ("git checkout --", "git checkout topic", False),
        ("npm publish", "npm run publish", False),
        ("kubectl delete", "kubectl -n live delete pod a", True),
        ("make deploy", "make build deploy", True),
        ("pip install", "python3 -m pip install a", True),
        ("sudo", "ls | sudo tee a", True),
        ("find -delete", "find . -type d -ls -depth", False),
        ("find -delete", "find . -delete", True),
    ],
)
def test_options_match_in_any_order_and_operands_in_theirs(pattern, line, expected):
    assert is_stopped("stop_command", pattern, line) == expected


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("db/*.sql", f"{SHOP}/db/1.sql", True),
        ("db/*.sql", "src/../db/1.sql", True),
        ("db/*.sql", ".claude/worktrees/a/db/1.sql", True),
        ("db/*.sql", "db/old/1.sql", False),
        ("db/*.sql", "db/../1.sql", False),
        ("db/*.sql", "/gone/shop2/db/1.sql", False),
        ("db/**/*.sql", "db/1.sql", True),
        ("db/**", "db/a/b", True),
        ("db/", "db/a/b", True),
        ("*.lock", "web/yarn.lock", True),
        ("*.lock", "../other/yarn.lock", False),
        ("./README.md", "docs/README.md", False),
        ("app/[id].tsx", "app/[id].tsx", True),
        ("/gone/other/**", "../other/a", True),
        ("../other", "/gone/other/a", True),
        ("~/.ssh", "~/.ssh/config", True),
        ("db/*.sql", "DB/1.sql", False),
    ],
)
def test_a_glob_is_relative_to_the_checkout(glob, path, expected):
    assert is_stopped("protect", glob, {"file_path": path, "content": "a"}, "Write") == expected


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Edit", {"old_string": "path: a", "file_path": "db/1.sql"}, True),
        ("Edit", {"file_path": "a", "new_string": "\nfile_path: db/1.sql"}, False),
        ("NotebookEdit", {"notebook_path": "db/1.sql"}, True),
        ("edit", {"filePath": "db/1.sql"}, True),
        ("StrReplaceFile", {"path": "db/1.sql"}, True),
        ("Read", {"file_path": "db/1.sql"}, False),
        ("apply_patch", "*** Begin Patch\n*** Delete File: db/1.sql\n*** End Patch", True),
        ("apply_patch", "*** Update File: a\n*** Move to: db/1.sql", True),
        ("apply_patch", {"patchText": "*** Begin Patch\n*** Add File: db/1.sql\n+a"}, True),
        ("apply_patch", "*** Add File: a\n+*** Delete File: db/1.sql", False),
        ("shell", {"command": ["apply_patch", "*** Begin Patch\n*** Add File: db/1.sql\n"]}, True),
        ("exec_command", {"cmd": "rm 1.sql", "workdir": f"{SHOP}/db"}, True),
        ("Bash", "apply_patch <<'E'\n*** Update File: db/1.sql\nE", True),
        ("Bash", "cd db && cat >> 1.sql <<E\na\nE", True),
        ("Bash", "(cd db); echo > 1.sql", False),
        ("Bash", "cd $other; echo > db/1.sql", False),
        ("Bash", "echo a | sudo tee -a db/1.sql", True),
        ("Bash", "sed -i '' -e s/a/b/ db/1.sql", True),
        ("Bash", "perl -pi -e s/a/b/ db/1.sql", True),
        ("Bash", "sed -n 1,5p db/1.sql > copy", False),
        ("Bash", "cp db/1.sql copy", False),
        ("Bash", "cp 1.sql db/", True),
        ("Bash", "git mv db/1.sql a", True),
        ("Bash", "git rm --cached db/1.sql", False),
        ("Bash", "rm -rf db", True),
        ("Bash", "rm db/*", True),
        ("Bash", "rm -rf build db/notes", False),
        ("Bash", "echo 'a > db/1.sql'; [[ a > db/1.sql ]]", False),
    ],
)
def test_edit_tools_and_plain_shell_writes_are_edits(tool, arguments, expected):
    assert is_stopped("protect", "db/*.sql", arguments, tool) == expected


def test_a_glob_holds_from_a_subfolder_through_a_link_and_in_a_worktree(tmp_path):
    shop = checkout(tmp_path / "shop")
    tree = worktree(tmp_path / "tree", of=shop)
    for folder in (shop / "db", shop / "src"):
        folder.mkdir()
    (shop / "src/link").symlink_to(shop / "db")

    paths = ["../db/1.sql", "link/1.sql", f"{tree}/db/1.sql", "db/1.sql"]
    found = [is_stopped("protect", "db/*", f"touch {a}", directory=f"{shop}/src") for a in paths]

    assert found == [True, True, True, False]


EDIT = "touch a.py"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["ls"], False),
        ([EDIT], True),
        ([EDIT, "make test"], False),
        ([EDIT, "make test", "git commit -am a", "echo > /tmp/note"], False),
        (["make test", EDIT], True),
        ([EDIT, "make test # fails"], True),
        ([EDIT, "make test-slow", "echo make test"], True),
        ([f"{EDIT} && cd . && timeout 9 make -j2 test > log 2>&1 && echo ok\n"], False),
        ([f"make test && {EDIT}"], True),
        ([EDIT, "(cd a; bash -c 'make test')"], False),
        ([EDIT, "set -euo pipefail\nmake test | tee log\necho ok"], False),
        ([EDIT, "make -Cinner test"], False),
        ([EDIT, f"cd /other && make -C {SHOP} test"], False),
        ([EDIT, "cd /other && make test"], True),
        ([EDIT, "cd $other && make test"], True),
        ([EDIT, "make -C /other test"], True),
        ([EDIT, "make --directory=../other test"], True),
        ([EDIT, "env -C /other make test"], True),
        ([EDIT, "cd .worktrees/a && make test"], True),
        ([f"cd .worktrees/a && {EDIT}", "make test"], True),
        ([f"cd .worktrees/a && {EDIT}", "make -C .worktrees/a test"], False),
        ([EDIT, "make -n test"], True),
        ([EDIT, "make -ki test"], True),
        ([EDIT, "make test --help"], True),
        ([EDIT, "make test | tail"], True),
        ([EDIT, "(make test) || true"], True),
        ([EDIT, "true || make test"], True),
        ([EDIT, "make test; echo $?"], True),
        ([EDIT, "make test &"], True),
        ([EDIT, "echo $(make test)"], True),
        ([EDIT, "if make test; then :; fi"], True),
    ],
)
def test_a_finish_is_unchecked_after_an_edit_until_the_command_surely_passes(lines, expected):
    acts = [(act_of("Bash", {"command": line}, SHOP), "fails" not in line) for line in lines]

    assert is_unchecked(checked("check_before_finish", "make test"), acts) == expected


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("pytest", "pytest --version", True),
        ("pytest", "uv run pytest --collect-only", True),
        ("pytest", "pytest -n 2 -qv", False),
        ("cd web && npm test", "cd web && npm test", False),
        ("make -C /other test", "make -C /other test", False),
        ("npm publish --dry-run", "npm publish --dry-run", False),
    ],
)
def test_a_check_counts_with_the_options_and_folder_that_its_guard_names(pattern, line, expected):
    acts = [(act_of("Bash", {"command": each}, SHOP), True) for each in (EDIT, line)]

    assert is_unchecked(checked("check_before_finish", pattern), acts) == expected


def test_a_check_counts_only_in_the_worktree_that_was_edited(tmp_path):
    shop = checkout(tmp_path / "shop")
    tree = worktree(tmp_path / "tree", of=shop)

    def is_held(edited, tested):
        lines = (f"touch {edited}/a", f"cd {tested} && make test")
        acts = [(act_of("Bash", {"command": line}, str(shop)), True) for line in lines]
        return is_unchecked(checked("check_before_finish", "make test"), acts)

    assert [is_held(a, b) for a in (shop, tree) for b in (shop, tree)] == [False, True, True, False]


@pytest.mark.parametrize(
    ("folder", "expected"),
    [(".", True), ("..", True), ("../shop", True), ("web", True), ("dist", False), ("../a", False)],
)
def test_removing_a_folder_that_holds_a_protected_name_is_stopped(tmp_path, folder, expected):
    (tmp_path / "shop/web").mkdir(parents=True)
    (tmp_path / "shop/web/.env").touch()

    line = f"rm -rf {folder}"
    assert is_stopped("protect", ".env", line, directory=f"{tmp_path}/shop") == expected


def test_a_check_needs_each_of_its_commands_and_a_failed_edit_needs_none():
    guard = checked("check_before_finish", "make lint && make test")
    edit = act_of("Edit", {"file_path": "a"}, SHOP)
    lint, test = (act_of("Bash", {"command": f"make {name}"}, SHOP) for name in ("lint", "test"))
    started = act_of("Bash", {"command": "make test", "run_in_background": True}, SHOP)

    assert is_unchecked(guard, [(edit, True), (lint, True), (started, True), (test, None)])
    assert not is_unchecked(guard, [(edit, True), (lint, True), (test, True), (edit, False)])


@pytest.mark.parametrize(
    ("kind", "pattern", "cause"),
    [
        ("run", "ls", "no kind of guard"),
        ("protect", " ", "blank"),
        ("protect", "*.{a,b}", "a glob has"),
        ("stop_command", "a\x1b[2J", "one line"),
        ("stop_command", "curl | sh", "one command"),
        ("stop_command", "--force", "give a program"),
        ("stop_command", "git 'push", "open quote"),
        ("check_before_finish", "make $(a)", "substitution"),
    ],
)
def test_a_guard_that_could_not_match_is_refused(kind, pattern, cause):
    with pytest.raises(Refusal, match=cause):
        checked(kind, pattern)


PIECES = [*"()`'\"\\\n;|&<>#{}$ \0\ud800~/", "$(", "<<E", "\nE\n", "..", "-", "-c ", "-t ", "-C "]
PIECES += [f"{word} " for word in ("git", "rm", "mv", "cd", "sh", "sudo", "eval", "case", "sed -i")]


def ask_every_guard(act):
    guards = [*map(Guard, KINDS, ("rm", "rm", "make"))]
    return [stops(guard, act) or is_unchecked(guard, [(act, True)]) for guard in guards]


@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_line_hides_a_command_that_comes_before_it(line):
    assert ask_every_guard(act_of("Bash", {"command": f"rm rm\n{line}"}, SHOP)) == [True] * 3


@pytest.mark.parametrize("piece", ["(", '"$(', "eval ", "sudo ", "sh <<E\n$(", "cd a;", "a/"])
def test_no_nesting_is_too_deep(piece):
    assert ask_every_guard(act_of("Bash", {"command": f"rm rm;{piece * 3000}"}, SHOP)) == [True] * 3


@pytest.mark.parametrize("odd", [None, 1, [], {"command": {}}, {"file_path": 1, "workdir": []}])
def test_a_call_of_an_unexpected_form_matches_nothing(odd):
    for tool in ("Bash", "Edit", "apply_patch", odd):
        assert ask_every_guard(act_of(tool, odd, odd)) == [False] * 3
