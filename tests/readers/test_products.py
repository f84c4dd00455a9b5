import subprocess

import pytest

from oko.products import resolve_product


@pytest.mark.parametrize(
    ("directory", "remote", "name"),
    [
        ("/gone/checkout-2", "git@example.com:team/shop.git", "shop"),
        ("/gone/shop/.worktrees/fix/src", None, "shop"),
        ("/gone/shop/.claude/worktrees/fix", None, "shop"),
        ("C:\\Users\\me\\shop", None, "shop"),
        (None, None, "unknown"),
    ],
)
def test_a_directory_that_is_gone_still_names_its_product(tmp_path, directory, remote, name):
    assert resolve_product(directory, remote, tmp_path, {}).name == name


def test_a_worktree_counts_as_its_main_checkout(tmp_path):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C")
    (tmp_path / "shop").mkdir()
    for step in (("init",), ("commit", "--allow-empty", "-m", "."), ("worktree", "add", "../fix")):
        subprocess.run([*git, tmp_path / "shop", *step], check=True, capture_output=True)

    product = resolve_product(str(tmp_path / "fix" / "src"), "other.git", tmp_path, {})

    assert (product.name, product.reason) == ("shop", f"the checkout at {tmp_path / 'shop'}")
