"""One process's connections to Postgres and Redis, and the stages that it knows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.engine.stage import Stage
from oko_store.database import Database

if TYPE_CHECKING:  # a report loads the stages, and has no use for Redis
    import redis
    from dramatiq.brokers.redis import RedisBroker


@dataclass(frozen=True)
class Backend:
    settings: Settings
    stages: Mapping[str, Stage]
    database: Database
    redis: redis.Redis
    broker: RedisBroker

    def key(self, name: str) -> str:
        """Returns a Redis key of this store's own, since stores can share a server."""
        return f"{self.broker.namespace}:oko:{name}"

    def stage(self, kind: str) -> Stage:
        """Returns the stage that has this name, or does this kind of job."""
        others = (stage for stage in self.stages.values() if kind in stage.other_kinds)
        if stage := self.stages.get(kind) or next(others, None):
            return stage
        raise Refusal(f"this Oko has no {kind} stage; upgrade it")
