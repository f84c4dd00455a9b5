"""The hook's last failure, kept for `oko doctor`, since the agent is never shown one."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FILE = "logs/hook-fault.txt"


def oko_home() -> Path:
    """Returns `Settings.home`, without the time that reading every setting takes."""
    if named := os.environ.get("OKO_HOME"):
        return Path(named).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("Oko")


@contextmanager
def noting_faults(during: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        said = type(error).__name__
        with suppress(Exception):  # masking may be what is broken
            from oko.masking import mask
            from oko.refusals import Refusal
            from oko.text import one_line

            said = one_line(mask(str(error) if isinstance(error, Refusal) else repr(error)), 400)
        with suppress(Exception):
            sys.stderr.write(f"oko hook failed at {during}: {said}\n")
        with suppress(Exception):
            from oko.files import private_folder, write_private

            write_private(private_folder(oko_home()) / FILE, f"{during}: {said}\n")
