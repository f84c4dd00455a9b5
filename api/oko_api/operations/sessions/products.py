"""Products: listing them, mapping a folder to one, and merging two."""

import os
from pathlib import Path

from oko.products import is_by_map
from oko.refusals import NotFound
from oko.settings import Settings
from oko_actors.registers.mechanisms import give_shape, refresh_mechanism
from oko_api.operations.connection import changing, product_named, registers, retry_on_deadlock
from oko_api.operations.declaration import Id, Time, operation
from oko_api.operations.lessons.in_force import rewrites_guards
from oko_store.database import Connection
from oko_store.defects import defects, shapes
from oko_store.sessions import products, sessions
from oko_store.sessions.products import ProductEntry


def product_here(settings: Settings, checkout: Path) -> str:
    """Returns the checkout's product. One with no session is refused, lest it look clean."""
    with registers(settings) as connection:
        name = products.of_directory(connection, str(checkout), None, settings.user_home).name
        if known := products.find(connection, name):
            return known[1]
    raise NotFound(
        f"Oko has no session from {checkout}; `oko run` indexes new ones, "
        "and `oko products list` shows the repositories"
    )


@operation("products.list")
def list_products(
    settings: Settings, since: Time | None = None, until: Time | None = None
) -> list[ProductEntry]:
    """List products. A period keeps to the sessions that were active in it."""
    with registers(settings) as connection:
        return products.entries(connection, since, until)


@rewrites_guards
@retry_on_deadlock
def map_folder(settings: Settings, folder: Path, product: str | None) -> list[ProductEntry]:
    """Gives a product the folder, its sessions and their findings. None removes the mapping."""
    # The folder may be gone, and transcripts record it as the agent spelled it.
    spellings = {os.path.normpath(folder.absolute()), str(folder.resolve())}
    with changing(settings) as connection:
        product_id = None if product is None else products.ensure(connection, product)
        were_mapped = [products.map_folder(connection, each, product_id) for each in spellings]
        if product is None and not any(were_mapped):
            raise NotFound(f"{folder} is not mapped; `oko products list` shows what is")
        _place_again(connection, settings)
        return products.entries(connection)


@operation("products.merge")
@rewrites_guards
@retry_on_deadlock
def merge_products(settings: Settings, id: Id, into: Id) -> list[ProductEntry]:
    """Make two products one."""
    with changing(settings) as connection:
        (product_id, _), (into_id, _) = (product_named(connection, n) for n in (id, into))
        if product_id != into_id:
            own = shapes.of_product(connection, product_id)
            products.merge(connection, product_id, into_id)
            joined = [shapes.move(connection, shape_id, into_id) for shape_id in own]
            for shape_id in dict.fromkeys(own + joined):
                refresh_mechanism(connection, shape_id)
        return products.entries(connection)


def _place_again(connection: Connection, settings: Settings) -> None:
    for session_id, directory, reason in sessions.placed(connection):
        now = products.of_directory(connection, directory, None, settings.user_home)
        if is_by_map(now.reason) or is_by_map(reason):
            product_id = products.ensure(connection, now.name)
            sessions.place(connection, session_id, directory, product_id, now.reason)
    for defect_id, product_id in defects.misplaced(connection):
        if defect := defects.find(connection, defect_id):
            shape = defect.shape_id and shapes.name_of(connection, defect.shape_id)
            give_shape(connection, defect, product_id, shape)
