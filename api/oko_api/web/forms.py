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
from oko.text import counted
from oko_api import triage_keys
from oko_api.http.errors import Failure
from oko_api.http.guard import same
from oko_api.operations.fleet.connections import has_connection
from oko_api.operations.fleet.starting import Detached
from oko_api.operations.judging.model_service import Choice, DeclaredChoice
from oko_api.operations.judging.triage import last_decision
from oko_api.operations.lessons.lessons import show_lesson
from oko_api.operations.registry import all_operations
from oko_api.web import exclusion_forms, task_forms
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
    starts_guard: bool = False
    """Its result can have a guard, which does nothing until an agent is connected."""
    call: Callable[[Settings, Mapping[str, object]], object] | None = None
    """What it does, if that is no operation of the API."""
    decides: bool = False
    """It marks or dismisses the findings that it returns, which can be undone."""


_NOT_ENFORCED = (
    "No agent is connected, so nothing enforces the guard yet: "
    "run `oko connect claude` or `oko connect codex` in a terminal."
)


def _provider_notice(choice: Choice) -> str:
    if isinstance(choice, DeclaredChoice):
        return f"Oko now asks {choice.model} ({choice.provider}). No model was called."
    return "The saved provider and its key are removed."


def _read_redraft(settings: Settings, form: Mapping[str, str]) -> Mapping[str, str]:
    """Takes a lesson for the mistake, defect or preference that it was drafted from."""
    lesson = form.get("_lesson")
    return {**form, "shape": show_lesson(settings, lesson).source_id or lesson} if lesson else form


# The operations that pages offer.
_FORMS = {
    "defects.dismiss": _Form("{0.id} is dismissed.".format, decides=True),
    "defects.dismiss_many": _Form(
        lambda found: f"Dismissed {counted(len(found), 'defect')}.", decides=True
    ),
    "defects.mended": _Form("{0.id} is marked mended.".format, decides=True),
    "defects.mended_many": _Form(
        lambda found: f"Marked {counted(len(found), 'defect')} mended.", decides=True
    ),
    "defects.reopen": _Form("{0.id} is open again.".format),
    "defects.note": _Form("Noted on {0.id}.".format),
    "approvals.approve": _Form(
        "{0.id} is approved and applied.".format, never_blank=("text",), starts_guard=True
    ),
    "approvals.show": _Form(
        "{0.id} is shown as you changed it. Nothing is approved yet.".format, never_blank=("text",)
    ),
    "lessons.add": _Form("{0.id} is proposed below. Nothing changes until you approve it.".format),
    "lessons.pause": _Form("The guard of {0.id} is paused.".format),
    "lessons.resume": _Form("The guard of {0.id} is no longer paused.".format, starts_guard=True),
    "approvals.reject": _Form("{0.id} is rejected.".format),
    "lessons.propose": _Form(after_pass="/lessons", read=_read_redraft),
    "lessons.retire": _Form("{0.id} is retired.".format, needs_confirming=True),
    "preferences.dismiss": _Form("{0.id} is {0.state}.".format),
    "tasks.mark": _Form(task_forms.mark_notice, read=task_forms.read_mark, decides=True),
    "tasks.mark_many": _Form(task_forms.marks_notice, decides=True),
    "asks.answer": _Form(lambda _: "Your answer is recorded."),
    "exclusions.add": _Form(str, call=exclusion_forms.exclude),
    "exclusions.forget": _Form(str, needs_confirming=True, call=exclusion_forms.forget),
    "exclusions.remove": _Form(str, needs_confirming=True, call=exclusion_forms.include),
    "tasks.link": _Form(task_forms.link_notice, read=task_forms.read_link),
    "tasks.verify": _Form(stays=True),
    "triage.decide": _Form(lambda made: f"{triage_keys.outcome(made.findings[0], made.action)}."),
    "triage.undo": _Form(lambda made: f"{triage_keys.undone(made.findings)}."),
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
        lambda made: (
            f"{made.root}: {counted(made.imported, 'file')} imported, {made.unchanged} unchanged, "
            f"{made.conflicting} conflicting; {counted(made.rejected, 'line')} rejected, "
            f"{made.pending} incomplete."
        ),
        needs_confirming=True,
    ),
    **dict.fromkeys(("run", "tasks.control", "tasks.read", "index.sync"), _Form()),
    **dict.fromkeys(("reflection.scan", "reflection.process", "instructions.settle"), _Form()),
    **dict.fromkeys(("shapes.reconcile", "routines.run"), _Form()),
}


async def submit(request: Request, name: str) -> Response:
    visit = Visit(request)
    sent = await request.form()
    form = {key: value for key, value in sent.items() if isinstance(value, str)}
    if "ids" in form:  # one from each box that is ticked
        form["ids"] = "\n".join(each for each in sent.getlist("ids") if isinstance(each, str))
    if not same(form.get("_form", ""), visit.form_key):
        raise HTTPException(HTTPStatus.FORBIDDEN, "that form is not from this page; load it again")
    if name not in _FORMS:
        raise HTTPException(HTTPStatus.NOT_FOUND, "no page has such a form")
    carry_out = partial(run_in_threadpool, _carry_out, visit, name, form)
    following = await visit.memory.submissions.once(name, form, carry_out)
    return RedirectResponse(following, HTTPStatus.SEE_OTHER)


def _carry_out(visit: Visit, name: str, form: dict[str, str]) -> str:
    """Calls the operation, and returns the address of the page that says what came of it."""
    result = visit.read(_call, visit, name, form)
    following = _FORMS[name].followed_by
    if following and form.get("_follow") and not isinstance(result, Failure):
        name = following
        result = visit.read(_call, visit, name, {})
    back = own_address(form.get("_back", ""))
    if isinstance(result, Detached) and not _FORMS[name].stays:
        return address(f"/passes/{result.pass_id}", back=_FORMS[name].after_pass or back)
    word = _FORMS[name].notice
    said = word(result) if word and not isinstance(result, Failure) else None
    if said and form.get("_was"):
        said += f" Before, it was {form['_was']}."
    is_guarded = _FORMS[name].starts_guard and getattr(result, "guard", None)
    if is_guarded and not has_connection(visit.settings):
        said = f"{said} {_NOT_ENFORCED}"
    form.pop("key", None)
    decision = _decision_on(visit.settings, result) if said and _FORMS[name].decides else None
    visit.memory.notices.append(notice := Notice(name, result, said, form, decision))
    joint = "&" if "?" in back else "?"
    return f"{back}{joint}notice={notice.id}"


def _decision_on(settings: Settings, result: Any) -> int | None:
    """Finds the latest decision, unless it is about other findings than those a form returned."""
    changed = {each.id for each in (result if isinstance(result, list) else [result])}
    made = last_decision(settings)
    return made.id if made and changed.issuperset(made.findings) else None


def own_address(given: str) -> str:
    """Returns the address if it is a path on this site, and else the front page."""
    return given if re.fullmatch(r"/(?!/)[\w/:%.~+&=?-]*", given, re.ASCII) else "/"


def _call(visit: Visit, operation: str, form: Mapping[str, str]) -> object:
    offered = _FORMS[operation]
    if offered.needs_confirming and not form.get("_confirmed"):
        raise Refusal("nothing was changed; tick the box that confirms it")
    for name in offered.never_blank:
        if name in form and not form[name].strip():
            raise Refusal(f"the {name} is blank, so nothing was changed")
    if read := offered.read:
        form = read(visit.settings, form)
    given: dict[str, object] = {k: v for k, v in form.items() if v.strip() and k[:1] != "_"}
    if offered.call:
        return offered.call(visit.settings, given)
    called = all_operations()[operation]
    fields = getattr(called.request, "model_fields", {})
    if offered.borrows_form:
        given = {k: v for k, v in given.items() if k in {field.alias for field in fields.values()}}
    for name, field in fields.items():
        if name in given and get_origin(field.annotation) is tuple:
            given[name] = [line for line in form[name].splitlines() if line.strip()]
    return called.call(visit.settings, TypeAdapter(called.request).validate_python(given))
