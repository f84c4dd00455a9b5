from . import (
    agent_judge,
    coverage,
    estimate,
    evaluation,
    gateway,
    judgments,
    model_service,
    offers,
    triage,
)
