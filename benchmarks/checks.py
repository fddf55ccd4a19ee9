"""Correctness checks. A measurement is valid only if the timed operation returned the expected result."""


class CheckError(Exception):
    """A benchmark step failed or returned an incorrect result."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)
