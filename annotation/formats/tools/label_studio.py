"""Read Label Studio's JSON: a list of tasks, each with its annotations. Drafts and predictions are not judgments."""

from collections.abc import Iterator, Sequence
from typing import Any

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.formats.rows import RowDict
from annotation.formats.tools.base import ToolEntry, ToolFormat, require_list, require_object
from taxonomy.label_paths import PATH_SEPARATOR


def is_label_studio_export(header: Sequence[str], first_row: RowDict) -> bool:
    match first_row:
        case {"data": dict()}:
            return "annotations" in header or "completions" in header or "predictions" in header
        case {"task": {"data": dict()}, "result": list()}:
            return True
    return False


def parse_entries(task: RowDict, corpus: Corpus) -> Iterator[ToolEntry]:
    # Cloud storage has a file per annotation, with its task inside.
    if "result" in task and isinstance(task.get("task"), dict):
        task = task["task"] | {"annotations": [task]}
    data = require_object(task.get("data"), "data")
    for name in ("drafts", "predictions"):
        if ignored_records := require_list(task.get(name), name):
            corpus.skipped_counts[name.capitalize()] += len(ignored_records)
    # Before version 1.0, annotations were named completions.
    field_name = "completions" if "completions" in task and not task.get("annotations") else "annotations"
    annotations = [require_object(element, field_name) for element in require_list(task.get(field_name), field_name)]
    key = task.get("id")
    if not annotations:
        yield ToolEntry(key, data)
    for annotation in annotations:
        is_skip = bool(annotation.get("was_cancelled") or annotation.get("skipped"))
        choices, free_text = ({}, {}) if is_skip else _parse_answers(annotation, corpus)
        annotator = annotation.get("completed_by")
        if isinstance(annotator, dict):
            annotator = annotator.get("email") or annotator.get("id")
        if annotator in (None, ""):
            annotator = ANONYMOUS_ANNOTATOR
        yield ToolEntry(key, data, annotator, choices, free_text, seconds=annotation.get("lead_time"), is_skip=is_skip)


def _parse_answers(annotation: RowDict, corpus: Corpus) -> tuple[RowDict, RowDict]:
    choices: RowDict = {}
    free_text: RowDict = {}
    for result in require_list(annotation.get("result"), "result"):
        name = str(require_object(result, "result").get("from_name"))
        value = require_object(result.get("value") or {}, "value")
        if (answer := parse_closed_answer(value)) is not None:
            choices[name] = answer
        elif list(value) == ["text"]:
            free_text[name] = "\n".join(map(str, require_list(value["text"], "text")))
        else:
            corpus.skipped_counts["Spans and other marks on part of an item"] += 1
    return choices, free_text


def parse_closed_answer(value: RowDict) -> Any:
    """Return the labels, rating or number in a result's `value`, or None if it has another kind."""
    # A value with further keys, such as `start` and `end`, applies to a region and not to the item.
    kind = next(iter(value)) if len(value) == 1 else ""
    if kind in ("rating", "number"):
        return value[kind]
    if kind not in ("choices", "taxonomy"):
        return None
    elements = value[kind]
    # Nested choices are paths too.
    has_paths = isinstance(elements, list) and any(isinstance(element, list) for element in elements)
    return _join_paths(require_list(elements, kind)) if has_paths or kind == "taxonomy" else elements


def _join_paths(paths: list[Any]) -> list[str]:
    """Return each path that is not a prefix of another path as one label: a subtype implies its category."""
    paths = [path for path in paths if require_list(path, "taxonomy")]
    parents = {str(path[:depth]) for path in paths for depth in range(1, min(len(path), 20))}
    return [PATH_SEPARATOR.join(map(str, path)) for path in paths if str(path) not in parents]


TOOL_FORMAT = ToolFormat(
    title="Label Studio",
    id_column="task",
    annotator_column="completed_by",
    is_match=is_label_studio_export,
    parse_entries=parse_entries,
    has_local_user_ids=True,
)
