"""`POST /do/<operation>`: a page's form calls the API's operation, and returns to the page."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import get_origin

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter

from oko.refusals import Refusal
from oko_api.http.access import same
from oko_api.http.errors import Failure
from oko_api.operations.fleet.starting import Detached
from oko_api.operations.registry import Operation, all_operations
from oko_api.operations.tasks.tasks import Link
from oko_api.web.visit import Notice, Visit, address

# The operations that pages offer, each with what is said of its result.
_SAID = {
    "defects.dismiss": "{0.id} is dismissed.",
    "defects.reopen": "{0.id} is open again.",
    "defects.note": "Noted on {0.id}.",
    "approvals.approve": "{0.id} is approved and applied.",
    "approvals.reject": "{0.id} is rejected.",
    "lessons.retire": "{0.id} is retired.",
    "tasks.mark": "{0.id} is marked.",
    "tasks.link": "Message {0.message_id} is linked to {0.target}.",
    "tasks.kind": "The message now reads as {0.kind}.",
    "tasks.judge_provider": "Oko now asks {0.model} ({0.provider}). No model was called.",
    "tasks.judge_probe": "{0.service} answered.",
    "gateway.check": None,
    "signals.pass": "The signals were read, and those past their level recorded.",
    "routines.set": "{0.name} is changed.",
    "passes.cancel": "{0.id} is cancelled.",
    "lake.adopt": "{0.root}: {0.imported} files imported, {0.unchanged} unchanged, "
    "{0.conflicting} conflicting; {0.rejected} lines rejected, {0.pending} pending.",
    **dict.fromkeys(("run", "tasks.verify", "tasks.control", "tasks.read", "index.sync")),
    **dict.fromkeys(("reflection.scan", "reflection.process", "instructions.settle")),
    **dict.fromkeys(("shapes.reconcile", "routines.run", "lessons.propose")),
}
_AFTERWARDS = {"lessons.propose": "/lessons"}
_NEED_CONFIRMING = ("tasks.judge_provider", "lake.adopt", "lessons.retire")


async def submit(request: Request, name: str) -> Response:
    visit = Visit(request)
    form = {key: value for key, value in (await request.form()).items() if isinstance(value, str)}
    if not same(form.get("_form", ""), visit.form_key):
        raise HTTPException(HTTPStatus.FORBIDDEN, "that form is not from this page; load it again")
    if name not in _SAID:
        raise HTTPException(HTTPStatus.NOT_FOUND, "no page has such a form")
    result = await run_in_threadpool(visit.read, _call, visit, all_operations()[name], form)
    back = own_address(form.get("_back", ""))
    if isinstance(result, Detached):
        back = _AFTERWARDS.get(name, back)
        return RedirectResponse(
            address(f"/passes/{result.pass_id}", back=back), HTTPStatus.SEE_OTHER
        )
    said = None if isinstance(result, Failure) else (_SAID[name] or "").format(result)
    if isinstance(result, Link) and not result.linked:
        said = f"Message {result.message_id} is no longer linked to {result.target}."
    form.pop("key", None)
    visit.memory.notices.append(notice := Notice(name, result, said, form))
    joint = "&" if "?" in back else "?"
    return RedirectResponse(f"{back}{joint}notice={notice.id}", HTTPStatus.SEE_OTHER)


def own_address(given: str) -> str:
    """Never another site's, nor a script."""
    return given if re.fullmatch(r"/(?!/)[\w/:%.~+&=?-]*", given, re.ASCII) else "/"


def _call(visit: Visit, called: Operation, form: Mapping[str, str]) -> object:
    if called.name in _NEED_CONFIRMING and not form.get("_confirmed"):
        raise Refusal("nothing was changed; tick the box that confirms it")
    given: dict[str, object] = {k: v for k, v in form.items() if v.strip() and k[:1] != "_"}
    for name, field in getattr(called.request, "model_fields", {}).items():
        if name in given and get_origin(field.annotation) is tuple:
            given[name] = [line for line in form[name].splitlines() if line.strip()]
    return called.call(visit.settings, TypeAdapter(called.request).validate_python(given))
