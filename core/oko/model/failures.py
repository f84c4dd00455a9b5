"""A model call's failures, sorted by what happens next. None of them is ever a verdict."""

from oko.refusals import Refusal


class ModelFailure(Refusal):
    pass


class Wait(ModelFailure):
    """A rate limit or a brief outage: the whole fleet backs off, and no attempt is spent."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class ItemFailure(ModelFailure):
    """This item's answer is unusable: it is asked again, then left pending as the pass goes on."""


class TooLong(ItemFailure):
    """The prompt does not fit the model, so asking again helps only with a shorter one."""


class TimedOut(ItemFailure):
    """The reply never ended. It is asked for once more only, since each holds a slot that long."""


class Unprovable(ItemFailure):
    """No answer could be accepted on this evidence, so the model is not asked again."""


class ServiceFailure(ModelFailure):
    """Credentials, quota or no connection: every item would meet it, so the pass stops."""

    def __init__(self, cause: str, *, is_certain: bool = False) -> None:
        super().__init__(cause)
        self.is_certain = is_certain
        """The service named the key, the credit or the model, so no control call is needed."""


class UnusableAnswer(Exception):
    """What is wrong with an answer, worded to complete the sentence `<model> ...`."""
