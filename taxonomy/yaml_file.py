"""Reading and writing a guideline as a YAML file."""

from collections.abc import Iterator
from typing import Any

import yaml

from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from taxonomy.validation import FieldPath, InvalidGuidelineError, build_guideline

MAX_BYTES = 2**20
MAX_DEPTH = 10


def dump_guideline(guideline: Guideline) -> str:
    document = guideline.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False, width=100)


def parse_guideline(data: bytes, file_name: str) -> Guideline:
    if len(data) > MAX_BYTES:
        raise UserError(f"{file_name} is over the limit of {MAX_BYTES // 2**20} MB for a guideline.")
    line_numbers: dict[FieldPath, int] = {}
    try:
        return build_guideline(_parse_document(data, line_numbers))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Check the indentation, and put quotation marks around a text that holds a colon."
        raise UserError(f"{file_name}, line {line}: this is not valid YAML ({error.problem}). {hint}") from None
    except yaml.YAMLError:
        raise UserError(f"{file_name} is not text in UTF-8. Save it with that encoding.") from None
    except InvalidGuidelineError as error:
        # A missing field has no line number, so use that of its closest ancestor.
        path_prefixes = (error.path[:length] for length in range(len(error.path), -1, -1))
        line = next((line_numbers[path] for path in path_prefixes if path in line_numbers), 1)
        raise UserError(f"{file_name}, line {line}, field {error.field_name}: {error}") from None


def _parse_document(data: bytes, line_numbers: dict[FieldPath, int]) -> Any:
    """Parse all scalars as strings, so that “no” and “1.10” are not converted, and fill in `line_numbers`."""
    events: Iterator[yaml.Event] = yaml.parse(data, yaml.CBaseLoader)

    def parse_node(event: yaml.Event, path: FieldPath) -> Any:
        line_numbers.setdefault(path, _get_line_number(event))
        if len(path) > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise InvalidGuidelineError("Aliases and deep nesting are not allowed.", path)
        if isinstance(event, yaml.ScalarEvent):
            return event.value
        if isinstance(event, yaml.SequenceStartEvent):
            child_events = _iter_collection_events(events)
            return [parse_node(child_event, (*path, index)) for index, child_event in enumerate(child_events)]
        fields: dict[str, Any] = {}
        for key_event in _iter_collection_events(events):
            key = key_event.value if isinstance(key_event, yaml.ScalarEvent) else ""
            line_numbers[(*path, key)] = _get_line_number(key_event)
            if not key or key in fields:
                raise InvalidGuidelineError("Each field needs a plain name, and may stand only once.", (*path, key))
            fields[key] = parse_node(next(events), (*path, key))
        return {key: value for key, value in fields.items() if value != ""}

    documents = [parse_node(event, ()) for event in events if isinstance(event, yaml.NodeEvent)]
    if len(documents) != 1:
        raise InvalidGuidelineError("The file must hold exactly one guideline.", ())
    return documents[0]


def _iter_collection_events(events: Iterator[yaml.Event]) -> Iterator[yaml.Event]:
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        yield event


def _get_line_number(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
