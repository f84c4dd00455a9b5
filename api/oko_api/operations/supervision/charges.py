"""Compiler errors: importing them, and tracing each to its commit, session and model."""

from dataclasses import dataclass
from os.path import normpath
from pathlib import Path

from oko.diagnostics import Diagnostic, errors_in
from oko.git import Checkout
from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.text import one_line, storable
from oko_actors.registers.executors import product_at
from oko_api.filters import Filters
from oko_api.operations.connection import changing, product_named, registers, retry_on_deadlock
from oko_api.operations.declaration import Id, Time, operation
from oko_api.operations.defects.revisions import revision_named
from oko_api.operations.fleet.starting import PassRequest, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.naming import full_id
from oko_api.operations.supervision.roles import session_or_role
from oko_store.database import Connection
from oko_store.fleet.jobs import INTAKE
from oko_store.sessions import products, sessions
from oko_store.supervision import charges
from oko_store.supervision.charges import NO_SESSION, Charge, NewCharge

MOST_BYTES = 64 * 2**20
_MOST_ERRORS = 2000


@dataclass(frozen=True)
class Imported:
    revision: str
    errors: int
    new: int
    unresolved: int
    charges: list[Charge]


def import_charges(
    settings: Settings,
    directory: Path,
    revision_name: str,
    output: bytes,
    on_progress: OnProgress | None,
) -> Imported:
    """Charges each compiler error to its commit, session and model.

    It indexes first, since the transcript of the newest commit is seldom indexed yet.
    """
    errors, directory = _errors(output), directory.resolve()
    with registers(settings) as connection:
        repository, at, commit = revision_name.partition("@")
        named = commit if at and not commit.startswith("{") and repository else revision_name
        revision = revision_named(connection, settings, f"{directory}@{named}")
        product_id = products.ensure(connection, product_at(connection, settings, str(directory)))
    top = Path(Checkout(directory).git("rev-parse", "--show-toplevel").strip("\n"))
    files, traced = set(revision.checkout.files_at(revision.commit)), []
    for error in errors:
        path, commit_id, cause = error.path, None, NO_SESSION
        try:
            path = _tracked_path(error.path, directory, top, files)
            commit_id = revision.checkout.blame(revision.commit, path, error.line)
        except Refusal as refusal:
            cause = str(refusal)
        message = mask(one_line(error.message, 500))
        traced.append(
            NewCharge(
                product_id,
                revision.checkout.name,
                revision.commit,
                path,
                error.line,
                message,
                commit_id,
                cause,
            )
        )
    with run_pass(settings, PassRequest("charges import", [INTAKE], Filters()), on_progress):
        pass
    with changing(settings) as connection:
        new = sum(charges.add(connection, charge) for charge in traced)
        _trace_sessions(connection)
        own = {(c.repository, c.commit or c.revision, c.path, c.line, c.message) for c in traced}
        found = [
            c
            for c in charges.oldest_first(connection)
            if (c.repository, c.commit or c.revision, c.path, c.line, c.message) in own
        ]
    return Imported(str(revision), len(found), new, sum(bool(c.unresolved) for c in found), found)


@operation("charges.list")
def list_charges(
    settings: Settings,
    session: Id | None = None,
    product: Id | None = None,
    unresolved: bool = False,
    until: Time | None = None,
) -> list[Charge]:
    """List compiler charges."""
    with registers(settings) as connection:
        key = session and session_or_role(connection, settings, session)
        name = product and product_named(connection, product)[1]
        found = reversed(charges.oldest_first(connection, until))
    return [
        c
        for c in found
        if key in (None, c.session)
        and name in (None, c.product)
        and (c.unresolved or not unresolved)
    ]


@retry_on_deadlock
def assign_charge(settings: Settings, name: str, session: str | None, by: str) -> list[Charge]:
    """Gives every charge of this one's commit to the session, or to no agent."""
    with changing(settings) as connection:
        every, charge_id = charges.oldest_first(connection), full_id("charge", name)
        if (named := next((c for c in every if c.id == charge_id), None)) is None:
            raise NotFound(f"no charge is named {name}; `oko charges list` shows them")
        key = session and session_or_role(connection, settings, session)
        own = [
            c.id
            for c in every
            if (c.commit, c.commit or c.revision) == (named.commit, named.commit or named.revision)
        ]
        for each in own:
            charges.attribute(
                connection, each, key, key and sessions.last_model(connection, key), by
            )
        return [c for c in charges.oldest_first(connection) if c.id in own]


def _errors(output: bytes) -> list[Diagnostic]:
    if len(output) > MOST_BYTES:
        raise Refusal(f"the compiler's output is over {MOST_BYTES >> 20} MiB; give only its errors")
    if b"\0" in output:
        raise Refusal("the compiler's output is not UTF-8 text; save it as UTF-8")
    errors = errors_in(storable(output.decode("utf-8-sig", "replace")))
    if len(errors) > _MOST_ERRORS:
        raise Refusal(
            f"the output has over {_MOST_ERRORS:,} errors, which one mistake can cause; "
            "give the first ones"
        )
    return errors


def _tracked_path(reported: str, directory: Path, top: Path, files: set[str]) -> str:
    """Finds the file that a compiler means, though it ran in another folder or machine."""
    reported = normpath(reported.replace("\\", "/"))
    here = Path(normpath(directory / reported))
    if here.is_relative_to(top) and (own := str(here.relative_to(top))) in files:
        return own
    ending = "/" + reported.replace("../", "")
    longer = [file for file in files if f"/{file}".endswith(ending)]
    shorter = sorted((file for file in files if ending.endswith(f"/{file}")), key=len)
    if len(found := longer or (shorter[-1:] if f"/{top.name}/" in ending else [])) == 1:
        return found[0]
    raise Refusal(f"{len(found) or 'no'} tracked files at that revision match {reported}")


def _trace_sessions(connection: Connection) -> None:
    every = charges.oldest_first(connection)
    waiting = [charge for charge in every if charge.unresolved and charge.commit]
    authors = {
        a.commit: a for a in charges.authors(connection, [*{str(c.commit) for c in waiting}])
    }
    assigned = {charge.commit: charge for charge in every if charge.assigned_by}
    for charge in waiting:
        if given := assigned.get(charge.commit):
            charges.attribute(connection, charge.id, given.session, given.model, given.assigned_by)
        elif author := authors.get(str(charge.commit)):
            charges.attribute(connection, charge.id, author.session, author.model, None)
