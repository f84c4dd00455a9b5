"""`POST /do/<operation>`: a page's form calls the API's operation, and returns to the page."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, get_origin

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api import triage_keys
from oko_api.http.errors import Failure
from oko_api.http.guard import same
from oko_api.operations.fleet.starting import Detached
from oko_api.operations.judging.model_service import Choice, DeclaredChoice
from oko_api.operations.registry import Operation, all_operations
from oko_api.web import task_forms
from oko_api.web.visit import Notice, Visit, address


@dataclass(frozen=True)
class _Form:
    notice: Callable[[Any], str] | None = None
    """Words the result, for the page that follows."""
    needs_confirming: bool = False
    after_pass: str | None = None
    """Where a pass's page leads on to, if not back to the form."""
    followed_by: str | None = None
    """The operation that a button named `_follow` runs once this one has succeeded."""
    borrows_form: bool = False
    """Its button stands in another operation's form, whose other fields it ignores."""
    never_blank: tuple[str, ...] = ()
    """Fields that are refused when blank, as the operation would take them for not given."""
    read: Callable[[Settings, Mapping[str, str]], Mapping[str, str]] | None = None
    """Turns what was typed into what the operation takes."""
    stays: bool = False
    """The form's own page shows the pass that it starts."""


def _provider_notice(choice: Choice) -> str:
    if isinstance(choice, DeclaredChoice):
        return f"Oko now asks {choice.model} ({choice.provider}). No model was called."
    return "The saved provider and its key are removed."


# The operations that pages offer.
_FORMS = {
    "defects.dismiss": _Form("{0.id} is dismissed.".format),
    "defects.reopen": _Form("{0.id} is open again.".format),
    "defects.note": _Form("Noted on {0.id}.".format),
    "approvals.approve": _Form("{0.id} is approved and applied.".format, never_blank=("text",)),
    "approvals.show": _Form(
        "{0.id} is shown as you changed it. Nothing is approved yet.".format, never_blank=("text",)
    ),
    "lessons.add": _Form("{0.id} is proposed below. Nothing changes until you approve it.".format),
    "lessons.pause": _Form("The guard of {0.id} is paused.".format),
    "lessons.resume": _Form("The guard of {0.id} is in force.".format),
    "approvals.reject": _Form("{0.id} is rejected.".format),
    "lessons.propose": _Form(after_pass="/lessons"),
    "lessons.retire": _Form("{0.id} is retired.".format, needs_confirming=True),
    "preferences.dismiss": _Form("{0.id} is {0.state}.".format),
    "tasks.mark": _Form(task_forms.mark_notice, read=task_forms.read_mark),
    "tasks.link": _Form(task_forms.link_notice, read=task_forms.read_link),
    "tasks.verify": _Form(stays=True),
    "triage.decide": _Form(lambda made: f"{triage_keys.outcome(made.finding, made.action)}."),
    "triage.undo": _Form(lambda made: f"{triage_keys.undone(made.finding)}."),
    "tasks.kind": _Form("The message now reads as {0.kind}.".format),
    "tasks.judge_provider": _Form(
        _provider_notice,
        needs_confirming=True,
        followed_by="tasks.judge_probe",
    ),
    "tasks.judge_models": _Form(
        "Choose one of the models at {0.origin}, and give the key again to save it.".format,
        borrows_form=True,
    ),
    "tasks.judge_probe": _Form("{0.service} answered.".format),
    "gateway.check": _Form(),
    "signals.pass": _Form("The signals were read, and those past their level recorded.".format),
    "routines.set": _Form(
        lambda routine: f"{routine.name} is {'paused' if routine.paused else 'no longer paused'}."
    ),
    "passes.cancel": _Form("{0.id} is cancelled.".format),
    "lake.adopt": _Form(
        "{0.root}: {0.imported} files imported, {0.unchanged} unchanged, "
        "{0.conflicting} conflicting; {0.rejected} lines rejected, {0.pending} pending.".format,
        needs_confirming=True,
    ),
    **dict.fromkeys(("run", "tasks.control", "tasks.read", "index.sync"), _Form()),
    **dict.fromkeys(("reflection.scan", "reflection.process", "instructions.settle"), _Form()),
    **dict.fromkeys(("shapes.reconcile", "routines.run"), _Form()),
}


async def submit(request: Request, name: str) -> Response:
    visit = Visit(request)
    form = {key: value for key, value in (await request.form()).items() if isinstance(value, str)}
    if not same(form.get("_form", ""), visit.form_key):
        raise HTTPException(HTTPStatus.FORBIDDEN, "that form is not from this page; load it again")
    if name not in _FORMS:
        raise HTTPException(HTTPStatus.NOT_FOUND, "no page has such a form")
    carry_out = partial(run_in_threadpool, _carry_out, visit, name, form)
    following = await visit.memory.submissions.once(name, form, carry_out)
    return RedirectResponse(following, HTTPStatus.SEE_OTHER)


def _carry_out(visit: Visit, name: str, form: dict[str, str]) -> str:
    """Calls the operation, and returns the address of the page that says what came of it."""
    result = visit.read(_call, visit, all_operations()[name], form)
    following = _FORMS[name].followed_by
    if following and form.get("_follow") and not isinstance(result, Failure):
        name = following
        result = visit.read(_call, visit, all_operations()[name], {})
    back = own_address(form.get("_back", ""))
    if isinstance(result, Detached) and not _FORMS[name].stays:
        return address(f"/passes/{result.pass_id}", back=_FORMS[name].after_pass or back)
    word = _FORMS[name].notice
    said = word(result) if word and not isinstance(result, Failure) else None
    if said and form.get("_was"):
        said += f" Before, it was {form['_was']}."
    form.pop("key", None)
    visit.memory.notices.append(notice := Notice(name, result, said, form))
    joint = "&" if "?" in back else "?"
    return f"{back}{joint}notice={notice.id}"


def own_address(given: str) -> str:
    """Returns the address if it is a path on this site, and else the front page."""
    return given if re.fullmatch(r"/(?!/)[\w/:%.~+&=?-]*", given, re.ASCII) else "/"


def _call(visit: Visit, called: Operation, form: Mapping[str, str]) -> object:
    if _FORMS[called.name].needs_confirming and not form.get("_confirmed"):
        raise Refusal("nothing was changed; tick the box that confirms it")
    for name in _FORMS[called.name].never_blank:
        if name in form and not form[name].strip():
            raise Refusal(f"the {name} is blank, so nothing was changed")
    if read := _FORMS[called.name].read:
        form = read(visit.settings, form)
    given: dict[str, object] = {k: v for k, v in form.items() if v.strip() and k[:1] != "_"}
    fields = getattr(called.request, "model_fields", {})
    if _FORMS[called.name].borrows_form:
        given = {k: v for k, v in given.items() if k in {field.alias for field in fields.values()}}
    for name, field in fields.items():
        if name in given and get_origin(field.annotation) is tuple:
            given[name] = [line for line in form[name].splitlines() if line.strip()]
    return called.call(visit.settings, TypeAdapter(called.request).validate_python(given))
