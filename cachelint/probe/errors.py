"""What can go wrong. Every message is written for the operator, and holds no key."""


class UsageError(ValueError):
    """The probe cannot start as asked. Nothing was sent."""


class Stopped(Exception):
    """The run cannot go on."""


class TooLong(Stopped):
    """The prompt is longer than the server takes."""


class Refused(Exception):
    """The server turned a request down, and would do so again."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Faulted(Exception):
    """A request failed in a way that may pass: a 5xx, a broken stream, a lost connection."""


class Retry(Exception):
    """Nothing is wrong with the server, but the trial must start again."""


class Throttled(Exception):
    """HTTP 429. `seconds` is its Retry-After, or 0."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
