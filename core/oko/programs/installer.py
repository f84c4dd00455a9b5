"""`python -m oko.programs.installer PREFIX SPEC...`; a failure's cause goes to stdout."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    downloads, progress = prefix.parent / "downloads", sys.stderr.isatty()
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=progress),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=progress)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no root
        print(error, flush=True)
        status = 1
    os._exit(status)  # its native threads can outlive the interpreter and crash the exit
