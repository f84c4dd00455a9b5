"""What a request is held to: the rules of each kind of field, and of the whole."""

from datetime import datetime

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


class Request(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, allow_inf_nan=False
    )


def _storable(value: object) -> object:
    return storable(value.replace("\r\n", "\n")) if isinstance(value, str) else value


def _time(value: object) -> datetime:
    try:
        return typed_time(str(value))
    except Refusal as refusal:
        raise ValueError(storable(str(refusal))) from None


def _one_line(value: str) -> str:
    return " ".join(value.split())


RULES: dict[str, tuple[object, ...]] = {
    "words": (StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_storable)),
    "name": (
        StringConstraints(strip_whitespace=True, min_length=1, max_length=300),
        BeforeValidator(_storable),
        AfterValidator(_one_line),
    ),
    "id": (
        StringConstraints(strip_whitespace=True, min_length=1, max_length=1100),
        BeforeValidator(_storable),
    ),
    "ids": (Field(min_length=1),),
    "time": (
        PlainValidator(_time),
        WithJsonSchema(
            {"type": "string", "examples": ["7d", "2026-01-31", "2026-01-31T08:00:00Z"]}
        ),
    ),
    "count": (Field(ge=1, le=10**9),),
    "amount": (Field(ge=0, le=10**9),),
    "serial": (Field(ge=0, le=10**15),),
    "hours": (Field(ge=0, le=876_000),),
}
