"""Has each host report its adopted sessions, whose processes no other host can see."""

from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Stage, intake_route
from oko_actors.registers.executors import sight
from oko_actors.stages.intake import reachable_hosts
from oko_store.database import Connection
from oko_store.fleet import planning
from oko_store.fleet.jobs import INTAKE, Job
from oko_store.fleet.passes import Pass
from oko_store.supervision import roles


class Presence(Stage):
    name, title, queue = "presence", "Checking running agents", INTAKE

    def plan(self, connection: Connection, backend: Backend, work: Pass) -> None:
        adopted_on = {role.host for role in roles.at(connection).values() if role.pid}
        for host in adopted_on & reachable_hosts(connection, work):
            wanted = planning.listed({host: ""})
            planning.add_jobs(connection, work, self.name, intake_route(host), wanted)

    def apply(self, connection: Connection, backend: Backend, job: Job) -> None:
        for role in roles.at(connection).values():
            if role.host == backend.settings.host:
                roles.keep_sighting(connection, sight(connection, backend.settings, role))


STAGE = Presence()
