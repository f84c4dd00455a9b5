import subprocess

import pytest

from oko.products import resolve_product, session_directory
from support.checkouts import checkout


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


@pytest.mark.parametrize(
    ("worked_in", "directory"),
    [
        ({"/gone/shop": 1, "/gone/shop/web/src": 5}, "/gone/shop"),
        ({"C:\\shop": 1, "C:\\shop\\src": 5}, "C:\\shop"),
        ({"/gone/shop": 1, "/gone/shop-api": 5}, "/gone/shop-api"),
        ({"/gone/shop": 5, "/gone": 1}, "/gone/shop"),
        ({"/home/ann": 1, "/home/ann/shop": 1, "/home/ann/shop/src": 5}, "/home/ann/shop"),
        ({"/Users/ann/Projects": 1, "/Users/ann/Projects/shop": 5}, "/Users/ann/Projects/shop"),
        ({"/gone": 1, "/gone/shop/.worktrees/fix": 5}, "/gone/shop/.worktrees/fix"),
        ({}, None),
    ],
)
def test_a_subfolder_is_not_the_sessions_directory(worked_in, directory):
    assert session_directory(worked_in) == directory


def test_a_checkout_below_the_first_directory_is_its_own_product(tmp_path):
    inside = str(checkout(tmp_path / "shop") / "src")

    assert session_directory({str(tmp_path): 1, inside: 5}) == inside


def test_an_empty_git_folder_makes_no_checkout(tmp_path):
    shop = checkout(tmp_path / "shop")
    (shop / "src/.git").mkdir(parents=True)

    assert resolve_product(str(shop / "src"), None, tmp_path, {}).name == "shop"
    assert session_directory({str(shop): 1, str(shop / "src"): 5}) == str(shop)
