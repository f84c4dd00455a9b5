"""Postgres refuses to run as root. This gives it another identity without creating a user."""

import os
import subprocess
from dataclasses import dataclass

from oko.refusals import Refusal

_NOBODY = 65534


@dataclass(frozen=True)
class Identity:
    wrapper: tuple[str, ...] = ()
    """The command that runs a program as this identity."""
    owner: int | None = None
    """Who must own the data folder, if not the current user."""


# Either way the server can reach root's private folders, so none has to be opened up.
_FOR_ROOT = (
    Identity(
        (
            "setpriv",
            *(f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"),
            *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
            "--securebits=+no_setuid_fixup",
        ),
        owner=_NOBODY,
    ),
    Identity(("unshare", "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"), owner=0),
)


def postgres_identity() -> Identity:
    if os.geteuid() != 0:
        return Identity()
    for identity in _FOR_ROOT:
        try:
            subprocess.run([*identity.wrapper, "true"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return identity
    raise Refusal(
        "Postgres will not run as root, and neither setpriv nor unshare (from util-linux) works "
        "here to run it as another user; run Oko as an ordinary user, or set OKO_DATABASE_URL"
    )
