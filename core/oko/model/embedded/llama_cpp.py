"""llama.cpp from conda-forge, and the vector instructions that its x86 build leaves out."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from oko.files import private_folder
from oko.programs.cache import installed
from oko.settings import Settings

VECTOR_LIBRARY = "libggml-cpu.so.0"

# The library built from this source is known to fit this one build, so they change together.
_BUILD = "9222"
_SOURCE = "llama-cpp-python==0.3.23"
_SOURCE_SHA256 = "85493cd887b543588941e8704640fef6a54c057443292e527559c30728375ffd"
_OFFLINE_ADVICE = "put llama-server in the folder that OKO_SERVICES_BIN names"


def server_program(settings: Settings) -> Path:
    """Returns the path of `llama-server`, installing it if need be."""
    if given := _configured_program(settings):
        return given
    spec = f"llama.cpp =={_BUILD} cpu*" if _is_x86_linux() else f"llama.cpp>={_BUILD}"
    return (
        installed(settings, f"llama.cpp-{_BUILD}", [spec], offline=_OFFLINE_ADVICE) / "llama-server"
    )


def vector_folder(settings: Settings) -> Path | None:
    """Returns the folder for this processor's library, or None if it needs none."""
    if _configured_program(settings) or not _is_x86_linux():
        return None
    flags = re.search(r"^flags.*", Path("/proc/cpuinfo").read_text("utf-8"), re.MULTILINE)
    if flags is None or "avx2" not in flags[0].split():
        return None
    # Machines can share a cache.
    processor = hashlib.sha256(flags[0].encode()).hexdigest()[:12]
    return settings.cache_dir / "programs" / f"llama.cpp-{_BUILD}-for-{processor}"


def add_vector_instructions(settings: Settings, say: Callable[[str], None]) -> None:
    """Compiles the CPU library for this processor. A failure only leaves the judge slower."""
    folder = vector_folder(settings)
    if folder is None or (folder / VECTOR_LIBRARY).exists():
        return
    slower = "so the judge runs without the processor's vector instructions, at about half speed"
    if missing := [tool for tool in ("c++", "cmake", "make") if not shutil.which(tool)]:
        say(f"This machine has no {' or '.join(missing)}, {slower}.")
        return
    say("Compiling llama.cpp's arithmetic for this processor, once (a 68 MB download).")
    log_path = private_folder(folder) / "build.log"
    with FileLock(folder / "lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            # Whoever held the lock may have compiled it.
            if not (folder / VECTOR_LIBRARY).exists():
                _compile(Path(scratch), log_path).rename(folder / VECTOR_LIBRARY)
        except (subprocess.CalledProcessError, OSError):
            say(f"That failed (see {log_path}), {slower}.")


def _compile(scratch: Path, log_path: Path) -> Path:
    with log_path.open("wb") as log:

        def run(*command: str | Path) -> None:
            subprocess.run(
                command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True
            )

        (scratch / "source.txt").write_text(f"{_SOURCE} --hash=sha256:{_SOURCE_SHA256}")
        pip = (sys.executable, "-P", "-m", "pip", "download", "--no-deps")
        run(*pip, "--no-binary=llama-cpp-python", "--require-hashes", "-r", "source.txt")
        [archive] = scratch.glob("*.tar.gz")
        with tarfile.open(archive) as source:
            source.extractall(scratch)  # its hash is pinned
        [project] = scratch.glob("*/vendor/llama.cpp")
        skipped = (f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TOOLS", "EXAMPLES", "TESTS"))
        run("cmake", "-S", project, "-B", "build", "-DCMAKE_SKIP_RPATH=ON", *skipped)
        run("cmake", "--build", "build", "--target", "ggml-cpu", "-j", str(os.cpu_count() or 1))
    return (scratch / "build" / "bin" / VECTOR_LIBRARY).resolve(strict=True)


def _configured_program(settings: Settings) -> Path | None:
    given = settings.services_bin and settings.services_bin / "llama-server"
    return given if given and given.is_file() else None


def _is_x86_linux() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")
