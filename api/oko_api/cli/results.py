"""The keys that each command prints with `--json`, from the type of its result."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any, get_type_hints

from oko.documents import json_model
from oko_api.operations.registry import all_operations
from oko_store.tasks.task_lists import Task
from oko_workers.services import backup

Row = tuple[str, str]

# A command prints what the operation of its name returns, unless a function is named here.
_PRINTS = {
    "defects.one_offs:categories": ["oneoff rules"],
    "defects.one_offs:check_gate": ["oneoff check"],
    "defects.index_sync:sync": ["index sync"],
    "defects.reflection:reflect": ["reflection scan", "reflection process", "reflection run"],
    "defects.repairs:audit_repairs": ["defects audit"],
    "defects.repairs:record_repair": ["defects repaired"],
    "defects.repairs:released": ["defects released"],
    "defects.shape_review:review_shape": ["defects shape-review"],
    "defects.reconciliation:reconcile": ["shapes reconcile"],
    "fleet.connections:connect": ["connect"],
    "fleet.connections:disconnect": ["connect --undo"],
    "fleet.demo:demo": ["demo"],
    "fleet.passes:run_to_end": ["routines run"],
    "fleet.routines:change_routine": ["routines pause", "routines resume"],
    "fleet.routines:set_limits": ["routines set --daily-cost"],
    "fleet.run:run": ["run"],
    "fleet.starting:detach": ["run --detach"],
    "fleet.status:local_workers": ["workers check"],
    "fleet.uninstall:uninstall": ["uninstall"],
    "fleet.workers:services_status": ["services status", "services stop"],
    "judging.estimate:estimate": ["run --dry-run"],
    "judging.evaluation:evaluate": ["eval"],
    "judging.gateway:complete": ["brama complete"],
    "judging.gateway:probe": ["tasks judge --probe"],
    "judging.model_service:judge_provider": [
        f"model-service {verb}" for verb in ("agent", "clear", "local", "set", "show")
    ],
    "judging.triage:new_findings": ["triage"],
    "judging.triage:undo": ["triage --undo"],
    "lessons.drafting:propose": ["lessons propose"],
    "reports.notifications:current": ["routines notify"],
    "sessions.catalogue:allow_session": ["sessions forget --undo"],
    "sessions.exclusions:list_exclusions": ["products exclude"],
    "sessions.products:map_folder": ["products map"],
    "supervision.charges:assign_charge": ["charges assign"],
    "supervision.charges:import_charges": ["charges import"],
    "supervision.digest:digest": ["sessions digest"],
    "supervision.digest:keep_reading": ["sessions read"],
    "supervision.instructions:settle": ["instructions settle"],
    "supervision.roles:adopt": ["sessions role adopt", "sessions role release"],
    "supervision.roles:list_roles": ["sessions role list"],
    "supervision.scorecards:scorecards": ["sessions scorecard", "scorecard standing"],
    "supervision.sending:read_inbox": ["sessions inbox"],
    "tasks.asks:wait_for_answer": ["asks wait"],
    "tasks.audit:audit_links": ["rulings unlinked"],
    "tasks.derivation:derive": ["tasks derive"],
    "tasks.ownership:claimable": ["tasks claimable"],
    "tasks.readings:read_messages": ["tasks read"],
    "tasks.verdicts:run_control": ["tasks control"],
    "tasks.verdicts:verify": ["tasks verify"],
}


def result_types(commands: Iterable[str]) -> dict[str, Any]:
    """Returns the type that each command prints, for those whose type is known."""
    declared = {name: each.function for name, each in all_operations().items()}
    functions = {"backup": backup.back_up, "restore": backup.restore} | {
        command: resolve_name(f"oko_api.operations.{place}")
        for place, named in _PRINTS.items()
        for command in named
    }
    for command in commands:
        name = command.replace("reflection signals", "signals").replace(" ", ".").replace("-", "_")
        if name in declared:
            functions.setdefault(command, declared[name])
    types = {command: get_type_hints(each)["return"] for command, each in functions.items()}
    return types | {"tasks list": list[Task]}


def result_rows(commands: Iterable[str]) -> tuple[list[Row], list[Row]]:
    """Returns each result with the commands that print it, and each record with its keys."""
    types = dict(sorted(result_types(commands).items()))
    kinds = list(dict.fromkeys(types.values()))
    schema = json_model(tuple.__class_getitem__(tuple(kinds))).model_json_schema(
        mode="serialization"
    )
    results = [
        (", ".join(f"`{name}`" for name in types if types[name] == kind), f"`{_named(part)}`")
        for kind, part in zip(kinds, schema["prefixItems"], strict=True)
    ]
    records = [
        (f"`{_title(name)}`", f"`{_keys(record)}`")
        for name, record in schema["$defs"].items()
        if "properties" in record
    ]
    return results, sorted(records)


def _keys(record: dict[str, Any]) -> str:
    named = ((key, _named(field)) for key, field in record["properties"].items())
    return ", ".join(f"{key}: {name}" if name else key for key, name in named)


def _named(schema: dict[str, Any]) -> str:
    """Names the records that a value holds, or returns "" if it holds none."""
    if "$ref" in schema:
        return _title(schema["$ref"].rpartition("/")[2])
    for key, form in (("items", "[{}]"), ("additionalProperties", "{{name: {}}}")):
        if isinstance(inner := schema.get(key), dict) and (name := _named(inner)):
            return form.format(name)
    return " or ".join(filter(None, map(_named, schema.get("anyOf", []))))


def _title(name: str) -> str:
    """Shortens the whole path by which pydantic tells two records of one name apart."""
    return ".".join(name.split("__")[-2:])
