"""Which product an agent is working in, and which others it may name."""

from dataclasses import dataclass

from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.registers.exclusions import Rules
from oko_actors.registers.executors import product_at
from oko_api.operations.connection import registers
from oko_store.sessions import products


@dataclass(frozen=True)
class Workplace:
    product: str
    is_known: bool


def workplace_at(settings: Settings, directory: str) -> Workplace:
    """Refuses an excluded folder, so that nothing is stored from there or sent to it."""
    with registers(settings) as connection:
        if Rules(connection, settings).covering([directory]):
            raise Refusal(f"the user keeps {directory} out of Oko; go on without it")
        product = product_at(connection, settings, directory)
        return Workplace(product, products.find(connection, product) is not None)


def workplace_named(settings: Settings, name: str) -> Workplace:
    """Finds a product that is not excluded. A refusal lists no others, since some may be."""
    with registers(settings) as connection:
        found = products.find(connection, name)
        if found is None or Rules(connection, settings).of_product(found[1]):
            raise NotFound(f"no repository is named {name}; a search names that of each result")
        return Workplace(found[1], is_known=True)
