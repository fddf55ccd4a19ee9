"""Rejecting repeated options. By default, argparse silently keeps the last value."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any


class StoreOnceAction(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (self.default, values):
            raise ArgumentError(self, "takes one value, but is given twice")
        setattr(namespace, self.dest, values)


def reject_repeated_options(parser: ArgumentParser) -> None:
    parser.register("action", None, StoreOnceAction)
