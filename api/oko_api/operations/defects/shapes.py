"""Shapes: reading them, and merging two."""

from dataclasses import dataclass, replace

from oko.settings import Settings
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_api.filters import Filters
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import Count, Id, ListFilters, Local, operation
from oko_api.operations.naming import habit_named
from oko_store.database import Connection
from oko_store.defects import defect_lists, repairs, shapes
from oko_store.defects.defect_lists import Defect
from oko_store.defects.repairs import Review
from oko_store.defects.shapes import ShapeEntry
from oko_store.scope import Scope
from oko_store.supervision import roles


@dataclass(frozen=True)
class ShapeDetail(ShapeEntry):
    members: list[Defect]
    reviews: list[Review]


@operation("shapes.list")
def list_shapes(
    settings: Settings, filters: ListFilters, limit: Count | None = None
) -> list[ShapeEntry]:
    """List each product's shapes, ranked by their open instances, with their habits' totals."""
    with registers(settings) as connection:
        return shapes.ranked_by_product(connection, scope_of(connection, filters), limit=limit)


def list_habits(settings: Settings, filters: Filters, limit: int | None) -> list[ShapeEntry]:
    """Lists each habit once, counted across products unless the filters name one."""
    with registers(settings) as connection:
        return shapes.ranked(connection, scope_of(connection, filters), limit=limit)


def has_executors(settings: Settings) -> bool:
    """Whether a person is told of executors, and of the mechanism tasks that wait for one."""
    with registers(settings) as connection:
        return roles.has_had_executors(connection)


@operation("shapes.show")
def show_shape(settings: Settings, id: Id, product: Local[str | None] = None) -> ShapeDetail:
    """A shape with its defects and reviews."""
    with registers(settings) as connection:
        return _detail(connection, habit_named(connection, id, product))


def across_products(settings: Settings, own: ShapeDetail) -> ShapeDetail:
    """Widens one product's shape to its habit, counted as `list_habits` counts it."""
    if len(own.products) < 2:
        return own
    with registers(settings) as connection:
        whole = replace(shapes.whole_habit(connection, own.id), id=own.id)
        parts = [_detail(connection, each.id) for each in whole.products]
    return ShapeDetail(
        **vars(whole),
        members=[defect for part in parts for defect in part.members],
        reviews=[review for part in parts for review in part.reviews],
    )


@operation("shapes.merge")
@retry_on_deadlock
def merge_shapes(
    settings: Settings, id: Id, into: Id, product: Local[str | None] = None
) -> ShapeDetail:
    """Make two shapes one, in every product that has the first."""
    with changing(settings) as connection:
        shape_id, into = (habit_named(connection, each, product) for each in (id, into))
        name = shapes.name_of(connection, into)
        for own, product_id in shapes.of_habit(connection, shape_id).items():
            if (joined := shapes.ensure(connection, product_id, name)) != own:
                shapes.merge(connection, own, joined)
                for changed in (own, joined):
                    refresh_mechanism(connection, changed)
        return _detail(connection, into)


def _detail(connection: Connection, shape_id: str) -> ShapeDetail:
    [shape] = shapes.ranked(connection, Scope(), shape_id)
    members = defect_lists.newest_first(connection, Scope(), named=shape_id)
    return ShapeDetail(
        **vars(shape),
        members=[defect for defect in members if defect.id in shape.defects],
        reviews=repairs.reviews_of(connection, shape_id),
    )
