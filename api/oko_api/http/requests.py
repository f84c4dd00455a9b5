"""The fields and the requests that many operations share."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from oko.refusals import Refusal
from oko.text import storable
from oko.times import typed_time
from oko_api.filters import Filters


def _storable(value: object) -> object:
    return storable(value.replace("\r\n", "\n")) if isinstance(value, str) else value


def _time(value: object) -> datetime:
    try:
        return typed_time(str(value))
    except Refusal as refusal:
        raise ValueError(storable(str(refusal))) from None


def _one_line(value: str) -> str:
    return " ".join(value.split())


Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_storable)
]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=300),
    BeforeValidator(_storable),
    AfterValidator(_one_line),
]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=1100),
    BeforeValidator(_storable),
]
Time = Annotated[
    datetime,
    PlainValidator(_time),
    WithJsonSchema({"type": "string", "examples": ["7d", "2026-01-31", "2026-01-31T08:00:00Z"]}),
]
Count = Annotated[int, Field(ge=1, le=10**9)]
Offset = Annotated[int, Field(ge=0, le=10**9)]
Serial = Annotated[int, Field(ge=0, le=10**15)]


class Given(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, allow_inf_nan=False
    )


class Nothing(Given):
    pass


class Named(Given):
    id: Id


class Signed(Named):
    by: Name = "operator"


class OfSession(Given):
    session: Id | None = None


class Scoped(OfSession):
    product: Id | None = None
    since: Time | None = None

    @property
    def filters(self) -> Filters:
        return Filters(self.session, self.product, self.since)


class Filtered(Scoped):
    until: Time | None = None
    runtime: Id | None = None
    model: Id | None = None

    @property
    def filters(self) -> Filters:
        return Filters(self.session, self.product, self.since, self.until, self.runtime, self.model)


class Paged(Given):
    limit: Count | None = None
    offset: Offset = 0


class Listing(Paged, Filtered):
    @property
    def filters(self) -> Filters:
        return replace(super().filters, skip=self.offset)


class Search(Listing):
    search: Words | None = None
