"""One request for a page: what it asks for, its reads, and its links."""

import hashlib
import secrets
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from http import HTTPStatus
from typing import Annotated, Generic, ParamSpec, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field, ValidationError

from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.http.errors import Failure, failure_of
from oko_api.operations.declaration import Count, Id, Offset, Serial, Time, Words
from oko_api.operations.defects.listing import Form, Severity
from oko_api.operations.defects.shapes import has_executors
from oko_api.operations.judging.model_service import Choice
from oko_api.operations.sessions.catalogue import filter_choices
from oko_api.operations.tasks.tasks import Basis
from oko_api.web.submissions import Submissions
from oko_api.web.templating import TEMPLATES
from oko_store.judging.judgments import Evidence

T = TypeVar("T")
P = ParamSpec("P")

PAGE_ROWS = 50
FILTERS = ("product", "runtime", "model", "since", "until", "session")
_OWN_FILTERS = ("search", "basis", "part_of", "title", "form", "severity", "noticed", "mended")


class Query(BaseModel):
    """Everything that a page's address can say."""

    session: Id | None = None
    product: Id | None = None
    since: Time | None = None
    until: Time | None = None
    runtime: Id | None = None
    model: Id | None = None
    page: Annotated[int, Field(ge=1, le=10**7)] = 1
    search: Words | None = None
    show: Id | None = None
    basis: Basis | None = None
    part_of: Id | None = None
    title: Words | None = None
    form: Form | None = None
    severity: Severity | None = None
    noticed: bool | None = None
    mended: bool | None = None
    first: Count = 1
    ordinal: Count | None = None
    event: Serial | None = None
    start: Offset = 0
    at: Time | None = None
    call: Id | None = None
    among: Id | None = None
    """With `row`, the list that an evidence view was reached from."""
    row: Offset | None = None

    @property
    def filters(self) -> Filters:
        return Filters(**{name: getattr(self, name) for name in FILTERS})


@dataclass(frozen=True)
class Notice:
    """What came of a form, for the page that follows it."""

    operation: str
    result: object
    said: str | None
    typed: dict[str, str]
    decision: int | None = None
    """The one that it made, which the page offers to undo."""
    id: str = field(default_factory=lambda: secrets.token_urlsafe(9))


@dataclass
class ServerState:
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=50))
    last_choice: tuple[Choice, datetime] | None = None
    submissions: Submissions = field(default_factory=Submissions)


@dataclass(frozen=True)
class Rows(Generic[T]):
    shown: Sequence[T]
    first: int
    has_more: bool


class Visit:
    def __init__(self, request: Request) -> None:
        self.settings: Settings = request.app.state.settings
        self.memory: ServerState = request.app.state.memory
        self.form_key: str = request.app.state.access.form_key
        self.path = quote(request.scope["path"], "/:")
        self.given: dict[str, str] = {
            name: value for name, value in request.query_params.items() if value.strip()
        }
        notice_id = self.given.pop("notice", None)
        self.notice = next((n for n in [*self.memory.notices] if n.id == notice_id), None)
        self.query, self._status = Query(), 200
        self.refused_filter: Failure | None = None
        self.has_drawn_refusal = False
        self._is_in_refused_form = False

    def read_query(self) -> None:
        """Reads the address. A filter that cannot be read is refused, and the page still drawn."""
        try:
            self.query = Query.model_validate(self.given)
        except ValidationError as error:
            unread = {problem["loc"][0] for problem in error.errors()} & {*FILTERS, *_OWN_FILTERS}
            self.query = Query.model_validate(
                {name: value for name, value in self.given.items() if name not in unread}
            )
            self.refused_filter, self._status = failure_of(error), HTTPStatus.UNPROCESSABLE_ENTITY

    def read(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Failure:
        """Makes the call. A failure is returned in its place, and gives the page its status."""
        try:
            return call(*args, **kwargs)
        except Exception as error:
            if (failure := failure_of(error)) is None:
                raise
            self._status = max(self._status, failure.status)
            return failure

    @cached_property
    def has_executors(self) -> bool:
        return self.read(has_executors, self.settings) is True

    @property
    def window(self) -> tuple[Filters, int]:
        """The filters and the limit of this page of a list. One row more shows a next page."""
        return replace(self.query.filters, offset=(self.query.page - 1) * PAGE_ROWS), PAGE_ROWS + 1

    def rows(self, found: Sequence[T]) -> Rows[T]:
        return Rows(found[:PAGE_ROWS], (self.query.page - 1) * PAGE_ROWS, len(found) > PAGE_ROWS)

    def row_among(self, rows: Rows[T]) -> int:
        """Returns the row that the address names, or the nearest, if it is of this page."""
        row = self.query.row or 0
        is_here = rows.first <= row < rows.first + PAGE_ROWS
        return min(row, rows.first + len(rows.shown) - 1) if is_here else rows.first

    def at_row(self, row: int) -> str:
        return self.here(row=row, page=row // PAGE_ROWS + 1 if row >= PAGE_ROWS else None)

    def page(self, template: str, status: int | None = None, /, **values: object) -> Response:
        text = TEMPLATES.get_template(f"{template}.html").render(visit=self, **values)
        return HTMLResponse(text, status or self._status)

    def filtered_page(self, template: str, **values: object) -> Response:
        return self.page(template, choices=self.read(filter_choices, self.settings), **values)

    @property
    def scope(self) -> dict[str, str]:
        """What a pass started from this page covers."""
        return {k: v for k, v in self.given.items() if k in ("session", "product", "since")}

    @property
    def is_narrower_than_a_pass(self) -> bool:
        return any(name in self.given for name in ("runtime", "model", "until"))

    @property
    def is_filtered(self) -> bool:
        return any(name in self.given for name in (*FILTERS, *_OWN_FILTERS))

    def here(self, **changes: object) -> str:
        return address(self.path, **self.given | changes)

    def to(self, path: str, **changes: object) -> str:
        """Returns the address of another page, under the same filters."""
        return address(path, **{k: v for k, v in self.given.items() if k in FILTERS} | changes)

    def record(self, path: str, **among: object) -> str:
        """Returns the address of a task's or a defect's page, which keeps the list it is in."""
        return address(path, **self.given | {"page": None} | among) if among else path

    @property
    def among(self) -> dict[str, object]:
        """The list that this page was reached from, and its row there."""
        return {"among": self.query.among, "row": self.query.row} if self.query.among else {}

    @property
    def list_address(self) -> str:
        """The page of that list which holds the row."""
        page = (self.query.row or 0) // PAGE_ROWS + 1
        own = dict.fromkeys(("among", "row", "event", "start"))
        path = f"/{quote(self.query.among or '').lstrip('/')}"
        return address(path, **self.given | own | {"page": page if page > 1 else None})

    def evidence(self, fact: str, cited: Evidence | None = None, **changes: object) -> str:
        place = {"event": cited.event_id, "start": cited.start} if cited else {}
        kept = self.given | {"page": None} if changes.get("among") else {}
        return address(f"/evidence/{quote(fact, ':')}", **{**kept, **place, **changes})

    def short_path(self, path: str) -> str:
        home = f"{self.settings.user_home}/"
        return f"~/{path.removeprefix(home)}" if path.startswith(home) else path

    def was_ticked(self, name: str) -> bool:
        """Whether a form that was refused held this id, to save ticking it again."""
        notice = self.notice
        is_refused = notice and isinstance(notice.result, Failure)
        return bool(notice and is_refused and name in notice.typed.get("ids", "").split())

    def outcome_of(self, operation: str) -> object:
        return self.notice.result if self.notice and self.notice.operation == operation else None

    def begin_form(self, operation: str, fields: Mapping[str, object]) -> str:
        """Returns the name by which the form that is being drawn is known after a refusal."""
        name = hashlib.sha256(ascii((operation, fields)).encode()).hexdigest()[:12]
        notice = self.notice
        self._is_in_refused_form = bool(
            notice and isinstance(notice.result, Failure) and notice.typed.get("_name") == name
        )
        return name

    def end_form(self) -> object:
        """Returns the refusal of the form that is being drawn, if it has one."""
        is_refused = self._is_in_refused_form and not self.has_drawn_refusal
        self.has_drawn_refusal |= is_refused
        self._is_in_refused_form = False
        return self.notice.result if self.notice and is_refused else None

    def typed(self, operation: str, name: str, otherwise: str = "") -> str:
        """Returns what the form being drawn held if it was refused, to save typing it again."""
        notice: Notice | None = self.notice
        is_refused = self._is_in_refused_form and self.outcome_of(operation)
        return notice.typed.get(name, otherwise) if notice and is_refused else otherwise


def address(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return path + (given and f"?{given}")


def refusal_page(request: Request, failure: Failure) -> Response:
    return Visit(request).page("refusal", failure.status, failure=failure)
