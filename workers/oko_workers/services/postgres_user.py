"""Running Postgres, which refuses root and nameless users, without creating a user for it."""

import os
import pwd
import subprocess
from dataclasses import dataclass

from oko.refusals import Refusal

_NOBODY = 65534


@dataclass(frozen=True)
class PostgresUser:
    wrapper: tuple[str, ...] = ()
    """The command that runs a program as this user."""
    owner: int | None = None
    """Who must own the data folder, if not the current user."""


_NAMESPACE = ("unshare", "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}")
# Either way the server can reach root's private folders, so none has to be opened up.
_FOR_ROOT = (
    PostgresUser(
        (
            "setpriv",
            *(f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"),
            *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
            "--securebits=+no_setuid_fixup",
        ),
        owner=_NOBODY,
    ),
    PostgresUser(_NAMESPACE, owner=0),
)


def postgres_user() -> PostgresUser:
    """Returns the first way to run Postgres that works here, or refuses."""
    user = os.geteuid()
    if user and _has_a_name(user):
        return PostgresUser()
    for candidate in (PostgresUser(_NAMESPACE),) if user else _FOR_ROOT:
        try:
            subprocess.run([*candidate.wrapper, "true"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return candidate
    who = f"user {user}, who is not in /etc/passwd" if user else "root"
    raise Refusal(
        f"Postgres will not run as {who}, and neither setpriv nor unshare (from util-linux) works "
        "here to run it as another user; run Oko as an ordinary user, or set OKO_DATABASE_URL"
    )


def _has_a_name(user: int) -> bool:
    try:
        pwd.getpwuid(user)
    except KeyError:  # as in many containers
        return False
    return True
