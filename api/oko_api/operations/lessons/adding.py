"""`oko lessons add`: proposing the user's own rule. It asks no model, and changes no file."""

from pathlib import Path

from oko.products import main_checkout
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile, files_of, typed_rule
from oko.settings import Settings
from oko.user_files import user_files, user_paths
from oko_actors.registers.executors import product_at
from oko_api.operations.connection import changing, product_named
from oko_api.operations.declaration import Id, Local, Name, Words, operation
from oko_api.operations.lessons.approvals import Approval, GuardChoice, guard_from, show_approval
from oko_api.operations.lessons.lessons import refuse_duplicate
from oko_store.database import Connection
from oko_store.lessons import lessons
from oko_store.lessons.lessons import USER, Draft
from oko_store.sessions import products


@operation("lessons.add")
def add_lesson(
    settings: Settings,
    text: Words,
    product: Id | None = None,
    everywhere: bool = False,
    guard_kind: GuardChoice | None = None,
    guard_pattern: Words | None = None,
    by: Name = "operator",
    directory: Local[Path | None] = None,
    file: Local[Path | None] = None,
) -> Approval:
    """Propose your own rule, for a product or for everywhere, with an optional guard."""
    rule, guard = typed_rule(text), guard_from(guard_kind, guard_pattern)
    if guard_pattern and not guard:
        raise Refusal("choose the guard's kind, or clear its command or path")
    if (product and everywhere) or not (product or everywhere or directory):
        raise Refusal("a rule is for one repository or for everywhere; choose one of the two")
    if file and not file.parent.is_dir():
        raise Refusal(f"{file.parent} is no folder; create it first")
    with changing(settings) as connection:
        name = None if everywhere else _product(connection, settings, product, directory)
        refuse_duplicate(connection, name, rule, guard)
        stating, lacking = _files(connection, settings, name, file, rule)
        if not (lacking or guard):
            raise Refusal(f"{stating[0].path} already says that; only a guard can be added")
        for each in lacking:
            each.with_rule(rule, "")  # refuses a broken block now, and not on approval
        files = lacking or stating
        draft = Draft(
            source=USER,
            product=name,
            rule=rule,
            is_stated=not lacking,
            guard=guard,
            host=settings.host,
            paths=[str(each.path) for each in files],
            defects=[],
        )
        lesson_id = lessons.propose(connection, draft, [each.digest for each in files], by)
    return show_approval(settings, lesson_id)


def _product(
    connection: Connection, settings: Settings, named: str | None, directory: Path | None
) -> str:
    """Names the product. The checkout's own need have no session yet."""
    if directory and main_checkout(directory, settings.user_home):
        own = product_at(connection, settings, str(directory))
        if named is None or named.lower() == own.lower():
            products.ensure(connection, own)
            return own
    if named is None:
        raise Refusal(f"{directory} is in no git checkout; give --product NAME or --everywhere")
    return product_named(connection, named)[1]


def _files(
    connection: Connection, settings: Settings, product: str | None, named: Path | None, rule: str
) -> tuple[list[RuleFile], list[RuleFile]]:
    """Returns the files that state the rule, and those that are to get it."""
    if named or product is None:
        files = [RuleFile.read(named)] if named else user_files(settings)
        stating = [file for file in files if file.states(rule)]
        return stating, [file for file in files if file not in stating]
    runtimes = lessons.runtimes_of(connection, product) or {*user_paths(settings)}
    files = files_of(checkout_of(connection, settings, product), runtimes)
    stating = [file for file in files if file.states(rule)][:1]
    return stating, [] if stating else files[:1]


def checkout_of(connection: Connection, settings: Settings, product: str) -> Path:
    for directory in (Path.cwd(), *map(Path, lessons.directories_of(connection, product))):
        checkout = main_checkout(directory, settings.user_home)
        if checkout and product_at(connection, settings, str(directory)) == product:
            return checkout
    raise NotFound(
        f"no git checkout of {product} is known on this machine; run this inside it, "
        "or name its instruction file with --file"
    )
