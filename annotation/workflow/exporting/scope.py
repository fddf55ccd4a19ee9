"""The scope of an export: the rows and columns of a layer that its filters and privacy options select."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.db.bulk import list_distinct_values
from annotation.formats import native
from annotation.formats.values import SPLIT_ALIASES
from annotation.models import Judgment, Layer, Member, Outcome, Round
from annotation.workflow.adjudication.outcome_counts import count_outcome_groups, count_outcomes
from annotation.workflow.exporting.attribute_columns import is_determined_by_annotator
from annotation.workflow.exporting.privacy import PrivacyOptions, normalize_alphanumeric
from annotation.workflow.formatting import format_count
from annotation.workflow.items.item_count import count_project_items
from annotation.workflow.items.item_queries import list_splits
from annotation.workflow.items.redaction import hash_identifier
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from annotation.workflow.projects.project_setup import find_round
from annotation.workflow.rounds.progress import count_judgments_by_round
from taxonomy.errors import UserError

QuerySetT = TypeVar("QuerySetT", bound=QuerySet[Any, Any])

STATE_TITLES = {
    "resolved": "With a final label",
    "unresolved": "Unresolved",
    "adjudicated": "Adjudicated",
    "conflict": "In conflict",
}
ADJUDICATED_FILTER = Q(basis=Outcome.Basis.ADJUDICATED)
RESOLVED_FILTER = ~Q(final="")
# "unresolved" has no entry, because it also matches items that have no outcome.
OUTCOME_FILTERS_BY_STATE = {
    "resolved": RESOLVED_FILTER,
    "adjudicated": ADJUDICATED_FILTER,
    "conflict": Q(queue=Outcome.Queue.CONFLICT),
}
# The key of a row with no id: an optional split, the file's stem with its sheet, and the row number.
GENERATED_KEY_PATTERN = re.compile(r"(?:(?P<split>[^/]+)/)?(?P<stem>[^/]+)/[0-9]+")


class ExportFilters(NamedTuple):
    """Unvalidated user input. An empty value disables that filter."""

    round: str = ""
    split: str = ""
    state: str = ""


@dataclass(frozen=True)
class ExportScope:
    layer: Layer
    privacy: PrivacyOptions
    round: Round | None = None
    # None selects all items, and "" selects the items without a split.
    split: str | None = None
    state: str = ""
    # Caches `is_determined_by_annotator` by field. The scopes of a table's splits share it.
    attribute_cache: dict[str, bool] = field(default_factory=dict, compare=False)

    def is_column_included(self, column: str) -> bool:
        prefix = native.get_column_prefix(column)
        if prefix in (native.METADATA_PREFIX, native.EXTRA_PREFIX) and self.privacy.omitted_categories:
            name = column.removeprefix(prefix)
            is_per_judgment = prefix == native.EXTRA_PREFIX or name in self._extra_fields
            if not self.privacy.is_imported_column_included(name, self._human_annotator_names, is_per_judgment):
                return False
            return is_per_judgment or not self._is_omitted_attribute(name)
        return self.privacy.is_column_included(column)

    def anonymize_key(self, key: str) -> str:
        """Replace the stem in a generated key, since files and sheets are often named after annotators.

        The database does not record which keys were generated, so this applies to every key of that form.
        """
        if "/" not in key or "names" not in self.privacy.omitted_categories:
            return key
        match = GENERATED_KEY_PATTERN.fullmatch(key)
        if not match:
            return key
        stem = match["stem"]
        if stem == "row" or stem.lower() in SPLIT_ALIASES or stem in self._splits:
            return key
        if match["split"] and match["split"] not in self._splits:
            return key
        pseudonym = "file-" + hash_identifier(self.layer.project, "file", stem)
        return key[: match.start("stem")] + pseudonym + key[match.end("stem") :]

    def anonymize_document(self, document: str) -> str:
        """A document's name may be an author, a URL or a text. Its pseudonym preserves the grouping of items."""
        if document and self.privacy.omitted_categories & {"metadata", "texts"}:
            return "document-" + hash_identifier(self.layer.project, "document", document)
        return document

    def _is_omitted_attribute(self, name: str) -> bool:
        if "attributes" not in self.privacy.omitted_categories:
            return False
        if name not in self.attribute_cache:
            self.attribute_cache[name] = is_determined_by_annotator(self.layer.project, name)
        return self.attribute_cache[name]

    @cached_property
    def _splits(self) -> set[str]:
        return set(list_distinct_values(self.layer.project.items.all(), "split"))

    @cached_property
    def _extra_fields(self) -> set[str]:
        return {name for names in self.layer.project.layers.values_list("extra_fields", flat=True) for name in names}

    @cached_property
    def _human_annotator_names(self) -> set[str]:
        names = self.layer.project.annotators.filter(is_model=False, is_anonymous=False).values_list("name", flat=True)
        return set(map(normalize_alphanumeric, names))

    def get_rounds(self) -> list[Round]:
        return [self.round] if self.round else list(self.layer.rounds.all())

    def get_judgments(self) -> QuerySet[Judgment]:
        judgments = self.filter_rows(Judgment.objects.filter(round__in=self.get_rounds()))
        return judgments.exclude(annotator__in=self._withdrawn_annotator_ids)

    @cached_property
    def _withdrawn_annotator_ids(self) -> list[int]:
        return list(self.layer.project.annotators.exclude(withdrawn_at=None).values_list("pk", flat=True))

    def get_outcomes(self) -> QuerySet[Outcome]:
        outcomes = self.filter_rows(self.layer.outcomes.all())
        if self.round:
            outcomes = outcomes.filter(Exists(self.round.judgments.filter(item=OuterRef("item"))))
        return outcomes

    def filter_rows(self, rows: QuerySetT) -> QuerySetT:
        """Apply `split` and `state` to a queryset whose model has an `item` field."""
        if self.split is not None:
            rows = rows.filter(item__split=self.split)
        if not self.state:
            return rows
        item_outcomes = self.layer.outcomes.filter(item=OuterRef("item"))
        if self.state == "unresolved":
            return rows.filter(~Exists(item_outcomes.filter(RESOLVED_FILTER)))
        return rows.filter(Exists(item_outcomes.filter(OUTCOME_FILTERS_BY_STATE[self.state])))

    def count_model_judgments(self) -> int:
        model_ids = list(self.layer.project.annotators.filter(is_model=True).values_list("pk", flat=True))
        return self.get_judgments().filter(annotator__in=model_ids).count()

    def _count_judgments(self) -> int:
        if self.split is not None or self.state:
            return self.get_judgments().count()
        rounds = self.get_rounds()
        withdrawn_judgments = Judgment.objects.filter(round__in=rounds, annotator__in=self._withdrawn_annotator_ids)
        return count_judgments_by_round(rounds).total() - withdrawn_judgments.count()

    def count_rows(self) -> dict[str, int]:
        """Return the number of judgments, and the number of items in each state. The API exposes these keys.

        - `final`: items with a final label.
        - `unresolved`: items with an outcome but no final label.
        - `standing`: the unresolved items that a lead adjudicated without choosing a label.
        - `unjudged`: items without an outcome. It is 0 with a `round` or `state` filter.
        """
        if self.round or self.state or self.split is not None:
            group_counts = count_outcome_groups(self.get_outcomes())
        else:
            group_counts = count_outcomes(self.layer)
        unresolved_counts = Counter({group: count for group, count in group_counts.items() if not group.final})
        unjudged_count = 0
        if not self.round and not self.state:
            project = self.layer.project
            if self.split is None:
                unjudged_count = count_project_items(project) - group_counts.total()
            else:
                unjudged_count = project.items.filter(split=self.split).count() - group_counts.total()
        return {
            "judgments": self._count_judgments(),
            "unresolved": unresolved_counts.total(),
            "standing": sum(
                count for group, count in unresolved_counts.items() if group.basis == Outcome.Basis.ADJUDICATED
            ),
            "final": group_counts.total() - unresolved_counts.total(),
            "unjudged": unjudged_count,
        }


def build_export_scope(layer: Layer, filters: ExportFilters, privacy: PrivacyOptions) -> ExportScope:
    """Raise `UserError` for an unknown filter value, because an empty file would look like a valid result."""
    # Reload the layer, so that the columns and the rows come from the same database snapshot.
    layer = Layer.objects.select_related("project").get(pk=layer.pk)
    round = find_round(layer, filters.round, list(layer.rounds.all())) if filters.round else None
    if filters.split and not layer.project.items.filter(split=filters.split).exists():
        splits = ", ".join(list_splits(layer.project)) or "none"
        raise UserError(f"No item is in the split “{filters.split}”. The splits are: {splits}.")
    if filters.state and filters.state not in STATE_TITLES:
        raise UserError(f"The state must be one of {', '.join(STATE_TITLES)}, got “{filters.state}”.")
    return ExportScope(layer, privacy, round, filters.split or None, filters.state)


def check_visibility(layer: Layer, viewer: Member | None) -> None:
    """Raise `UserError` if any item is hidden from `viewer`. Omitting its rows would give a silently partial file."""
    # An export also contains the agreement levels of the layer that this layer explains.
    for layer_id in filter(None, [layer.pk, layer.explains_id]):
        if hidden_count := get_hidden_item_ids(viewer, layer_id).count():
            raise UserError(
                f"You have {format_count(hidden_count, 'item')} left to label in an open round, and this export would"
                " show you others' answers to them. Finish labelling, or close the round."
            )
