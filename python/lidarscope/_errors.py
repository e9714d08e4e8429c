"""The package's exception."""


class LidarscopeError(Exception):
    """The binary failed or refused a request. `status` is the HTTP status, if there was a response."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
