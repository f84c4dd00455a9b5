"""Dropping what only explains old work. No judgment, quote or count of tokens goes."""

from oko_store.database import Connection

_HORIZON = "(SELECT now() - keep_days * interval '1 day' FROM store)"
_STEPS = {
    "passes": f"""
        DELETE FROM passes p WHERE ended_at < {_HORIZON}
          AND (routine IS NULL
               OR EXISTS (SELECT FROM passes WHERE routine = p.routine AND number > p.number))
    """,
    "jobs": """
        DELETE FROM jobs j
        WHERE ended_at IS NOT NULL AND NOT EXISTS (SELECT FROM pass_jobs WHERE job_id = j.id)
    """,
    "prompts": f"""
        UPDATE calls SET sent_before = '', instructions = NULL, sent_after = '', answered = ''
        WHERE at < {_HORIZON} AND sent_before <> ''
    """,
    "healthObservations": f"""
        DELETE FROM oko_judge_health
        WHERE observed_at < {_HORIZON} AND id < (SELECT max(id) FROM oko_judge_health)
    """,
}


def prune(connection: Connection) -> dict[str, int]:
    return {name: connection.execute(statement).rowcount for name, statement in _STEPS.items()}
