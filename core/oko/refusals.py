"""Expected failures. Each message names the cause and, where there is one, the next step."""


class Refusal(Exception):
    """Oko cannot do what was asked. Shown as its message, never as a traceback."""


class NotFound(Refusal):
    """The named thing is in no register."""


class Unavailable(Refusal):
    """A store that Oko needs cannot be reached."""


class Unconfirmed(Refusal):
    """It was begun, and whether it took effect is not known."""
