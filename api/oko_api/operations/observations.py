"""`oko reflection observe`: a failure of a machine or a service, kept for the judge to assess."""

import hashlib
import json
from dataclasses import dataclass

from oko.masking import mask
from oko.questions.observation import Observation, observation_text
from oko.settings import Settings
from oko_api.operations.connection import registers
from oko_store import products, records, reflections, subjects
from oko_store.reflections import ReflectionEntry
from oko_store.scope import Scope


@dataclass(frozen=True)
class Fields:
    machine: str
    service: str
    operation: str
    cause: str
    state: str


@dataclass(frozen=True)
class Observed(ReflectionEntry):
    reused: bool
    """The same was observed last time, so its assessment stands."""


def observe(settings: Settings, given: Fields, product: str | None) -> Observed:
    """An operation of a service on a machine is one source, whose latest evidence counts."""
    fields = {name: mask(text) for name, text in vars(given).items()}
    identity = json.dumps(
        [given.machine, given.service, given.operation, product and product.lower()]
    )
    name = "observation-" + hashlib.sha256(identity.encode()).hexdigest()[:16]
    text = observation_text(fields)
    with registers(settings) as connection, connection.transaction():
        product_id = products.ensure(connection, product or fields["service"])
        was = subjects.find(connection, Observation.name, name)
        now = records.ask_about(
            connection, Observation.name, name, product_id, text, {"fields": fields}
        )
        [entry] = reflections.entries(connection, Scope(records.session_key(name)), False, None)
        return Observed(**vars(entry), reused=bool(was and was.fingerprint == now.fingerprint))
