"""The fixed words that questions answer with and registers store."""

from typing import Literal, get_args

Kind = Literal["task", "steering", "correction", "acknowledgement", "question", "remark"]
Frustration = Literal["frustrated", "calm"]
ReflectionLabel = Literal["aligned", "correction", "refusal", "frustration", "divergence"]

KINDS: tuple[str, ...] = get_args(Kind)
