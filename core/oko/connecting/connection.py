"""Oko's plugin in one folder of one agent program: installing it, and taking it out again."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from oko.connecting import plugin
from oko.connecting.programs import COPIES, PROGRAMS, SHARED_FOLDERS, Program
from oko.connecting.settings_files import Original, read, remove_entries, value_at
from oko.fields import text_of
from oko.files import private_folder, write_private
from oko.model.agents.running import Invocation, run
from oko.refusals import Refusal
from oko.settings import Settings

FOLDER = "plugins"

_RECORD = "connection.json"
_COMMAND_SECONDS = 60


@dataclass(frozen=True)
class Before:
    """The program's folder as it was before Oko was connected."""

    files: dict[str, Original | None]
    absent_folders: list[str]


@dataclass(frozen=True)
class Kept:
    """A connection's record. It is private, since the user's settings can hold keys."""

    runtime: str
    program_folder: str
    oko: str
    all_products: bool
    before: Before


@dataclass(frozen=True)
class Connection:
    settings: Settings
    runtime: str
    program_folder: Path

    @classmethod
    def here(cls, settings: Settings, runtime: str) -> Self:
        """Returns the one for the program's folder in this environment, installed or not."""
        program = PROGRAMS[runtime]
        return cls(settings, runtime, settings.folder(program.variable, program.default_folder))

    @classmethod
    def of_record(cls, settings: Settings, path: Path) -> Self:
        kept = _read_record(path)
        return cls(settings, kept.runtime, Path(kept.program_folder))

    @property
    def program(self) -> Program:
        return PROGRAMS[self.runtime]

    @property
    def folder(self) -> Path:
        """Holds the marketplace, the launcher and the record."""
        digest = hashlib.sha256(os.fsencode(self.program_folder)).hexdigest()[:8]
        return self.settings.home / FOLDER / f"{self.runtime}-{digest}"

    @property
    def settings_file(self) -> Path:
        return self.program_folder / self.program.settings

    @property
    def kept(self) -> Kept | None:
        path = self.folder / _RECORD
        return _read_record(path) if path.exists() else None

    @property
    def source(self) -> Path | None:
        """The folder from which the program takes a marketplace of Oko's name."""
        named = text_of(value_at(read(self.settings_file), self.program.source_at))
        return Path(named) if named else None

    @property
    def is_anothers(self) -> bool:
        """Whether the program's plugin comes from another folder that is still there."""
        source = self.source
        return source is not None and source.exists() and source.resolve() != self.folder.resolve()

    @property
    def is_enabled(self) -> bool:
        return (
            value_at(read(self.settings_file), self.program.enabled_at) is True
            and (source := self.source) is not None
            and source.resolve() == self.folder.resolve()
            and (self.program_folder / COPIES[0]).is_dir()
        )

    @property
    def executable(self) -> Path | None:
        found = shutil.which(self.runtime, path=self.settings.environment.get("PATH", ""))
        return Path(found).absolute() if found else None

    def has_files(self, files: Mapping[str, str]) -> bool:
        try:
            return all((self.folder / k).read_text("utf-8") == v for k, v in files.items())
        except (OSError, ValueError):
            return False

    def install(self, files: Mapping[str, str], oko: Path, *, all_products: bool) -> None:
        """Installs or updates the plugin. If that fails, none of it is left."""
        kept = self.kept
        if kept and self.is_enabled and self.has_files(files):
            self._keep(oko, kept.before, all_products=all_products)
            return
        if kept or self.source:
            self.remove()
        before = self._look()
        try:
            self._keep(oko, before, all_products=all_products)
            for name, text in files.items():
                write_private(self.folder / name, text)
            self._run("marketplace", "add", str(self.folder))
            self._run(self.program.install, plugin.ID)
            if not self.is_enabled:
                raise Refusal(f"{self.program.title} did not enable it in {self.settings_file}")
        except BaseException:
            self.remove()
            raise

    def remove(self) -> None:
        """Takes the plugin out, even if the program, or this home's record of it, has gone."""
        kept = self.kept
        if not (kept and self.is_anothers):
            before = kept.before if kept else Before({}, [])
            for name in self.program.entries:
                read(self.program_folder / name)  # a program may replace what it cannot parse
            if self.source:
                for arguments in self.program.removals:
                    with suppress(Refusal):  # whatever it leaves is taken out below
                        self._run(*arguments)
            self._remove_leftovers(before)
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def _remove_leftovers(self, before: Before) -> None:
        for name, entries in self.program.entries.items():
            original, blank = before.files.get(name), self.program.blanks.get(name, {})
            remove_entries(self.program_folder / name, entries, original, blank)
        for name in COPIES:
            shutil.rmtree(self.program_folder / name, ignore_errors=True)
        for name in before.absent_folders:
            with suppress(OSError):  # it is in use by now
                (self.program_folder / name).rmdir()

    def _look(self) -> Before:
        return Before(
            {name: Original.of(self.program_folder / name) for name in self.program.entries},
            [name for name in SHARED_FOLDERS if not (self.program_folder / name).exists()],
        )

    def _keep(self, oko: Path, before: Before, *, all_products: bool) -> None:
        private_folder(self.settings.home)
        kept = Kept(self.runtime, str(self.program_folder), str(oko), all_products, before)
        write_private(self.folder / _RECORD, msgspec.json.encode(kept).decode())
        script = plugin.launcher(self.settings, oko, all_products=all_products)
        write_private(self.folder / plugin.LAUNCHER, script)

    def _run(self, *arguments: str) -> None:
        if (executable := self.executable) is None:
            raise Refusal(f"{self.runtime} is not on PATH")
        program, given = self.program, self.settings.environment
        withheld = ("OKO_", "BRAMA_", program.variable)
        environment = {k: v for k, v in given.items() if not k.startswith(withheld)}
        environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        if self.program_folder != self.settings.user_home / program.default_folder:
            environment[program.variable] = str(self.program_folder)
        ran = run(executable, Invocation(["plugin", *arguments]), environment, _COMMAND_SECONDS)
        if ran.status != 0:
            raise Refusal(f"`{self.runtime} plugin {' '.join(arguments[:2])}` gave {ran.ending}")


def records(settings: Settings, runtime: str) -> list[Path]:
    return sorted((settings.home / FOLDER).glob(f"{runtime}-*/{_RECORD}"))


def _read_record(path: Path) -> Kept:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Kept)
    except (OSError, msgspec.MsgspecError) as error:
        raise Refusal(
            f"{path} cannot be read: {error}; delete it, and run `oko connect` again"
        ) from None
