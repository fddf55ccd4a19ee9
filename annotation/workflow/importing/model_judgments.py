"""Importing a model's judgments from values instead of a file."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import orjson

from annotation.db.bulk import iter_batches
from annotation.formats import native
from annotation.models import Layer
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.report import ImportReport
from taxonomy.errors import UserError
from taxonomy.guideline import pack_answer


class ModelJudgment(TypedDict):
    # The item's key.
    item: str
    labels: list[str]
    note: str


def import_model_judgments(
    *, layer: Layer, model_name: str, round_name: str, judgments: Sequence[ModelJudgment], update: bool
) -> ImportReport:
    """Unlike a file, `judgments` can add no item and no label, and cannot join a round that has people."""
    project = layer.project
    if project.annotators.filter(name__iexact=model_name, is_model=False).exists():
        raise UserError(f"“{model_name}” is a person in this project. Give the model another name.")
    if layer.rounds.filter(name__iexact=round_name, has_people=True).exists():
        raise UserError(f"The round “{round_name}” has people. A model’s judgments go in a round of their own.")
    _validate_item_keys(layer, [judgment["item"] for judgment in judgments])
    lines = []
    for judgment in judgments:
        try:
            answer = layer.guideline.validate_answer(judgment["labels"])
        except UserError as error:
            raise UserError(f"Item “{judgment['item']}”: {error}") from None
        primary_labels = layer.guideline.get_primary_labels(answer)
        values = {
            "item": judgment["item"],
            "annotator": model_name,
            "source": "model",
            "layer": layer.name,
            "shape": layer.guideline.shape,
            "label": pack_answer(primary_labels),
            "secondary": pack_answer(answer[len(primary_labels) :]),
            "note": judgment["note"],
        }
        # A row of the export format, whose reader infers nothing.
        lines.append(orjson.dumps(dict.fromkeys((*native.ITEM_COLUMNS, *native.LAYER_COLUMNS)) | values))
    options = ImportOptions(layer_name=layer.name, round_name=round_name, by_model=True, update=update)
    return import_files(project_name=project.slug, files=[("judgments.jsonl", b"\n".join(lines))], options=options)


def _validate_item_keys(layer: Layer, keys: list[str]) -> None:
    for key, count in Counter(keys).most_common(1):
        if count > 1:
            raise UserError(f"The item “{key}” has {count} judgments. Send one for each item.")
    for batch in iter_batches(keys, 5000):
        known_keys = set(layer.project.items.filter(key__in=batch).values_list("key", flat=True))
        for key in batch:
            if key not in known_keys:
                raise UserError(f"The project has no item “{key}”.")
