"""Selecting the layer and guideline of an import, and mapping each spelling in the files to a label key."""

import re
from collections import Counter
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from django.db import transaction

from annotation.formats.corpus import Corpus
from annotation.models import Layer, Project
from annotation.models.layer import REASONS_LAYER, VOTES_LAYER
from annotation.workflow.guidelines.publishing import publish_guideline
from annotation.workflow.importing.ambiguous_labels import find_ambiguous_labels, normalize_width
from annotation.workflow.importing.errors import ImportErrorCollector, format_truncated_list
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.undo_log import UndoLog
from annotation.workflow.projects.project_setup import build_slug, create_layer
from taxonomy import loaders
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import MAX_LABELS, Guideline, Shape
from taxonomy.label_paths import match_label_paths
from taxonomy.normalization import is_number, normalize_name

# Higher than `MAX_LABELS`, because one label can have several spellings.
MAX_SPELLINGS = 10 * MAX_LABELS
SPREADSHEET_ERROR_PATTERN = re.compile(
    r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|GETTING_DATA)|Err:5[0-9]{2}"
)


class LabelSpelling(NamedTuple):
    text: str
    occurrence_count: int
    # The label key. None if the spelling matches no label, and "" if it means "no answer".
    key: str | None


class LabelPlan:
    def __init__(
        self, project: Project, corpora: list[Corpus], options: ImportOptions, errors: ImportErrorCollector
    ) -> None:
        self.project = project
        self.scheme = options.scheme
        # Normalized spelling -> label, or "" for "no answer".
        self.label_overrides = _resolve_match_chains(options.matches)
        self.layer_name = VOTES_LAYER
        # None until `store_layer` if the layer is new.
        self.layer: Layer | None = None
        # None if a new layer has no labels to infer it from (the files have only texts), or if resolving it failed.
        self.guideline: Guideline | None = None
        self.new_labels: list[str] = []
        # True if no shape was chosen, and the inferred labels could be the points of a scale.
        self.may_be_scale = False
        self.spelling_counts: Counter[str] = Counter()
        self.has_multi_label_answers = False
        # Normalized spelling -> the error that asks what it means. An inferred guideline omits these spellings.
        self.ambiguous_labels: dict[str, Message] = {}
        # Spelling that lists several labels, such as "a, b" -> its parts.
        self.split_spellings: dict[str, list[str]] = {}
        # A path such as "Ambiguity > Sarcasm" -> the key of the label at its end.
        self.keys_by_path: dict[str, str] = {}
        self._layers = list(Layer.objects.filter(project=project.pk))
        try:
            explicit_layer_name = _resolve_layer_name(corpora, options.layer_name)
            self._select_layer(explicit_layer_name or VOTES_LAYER)
            self._count_spellings(corpora)
            if not (explicit_layer_name or self.scheme) and self._has_mostly_reason_labels():
                self._select_layer(REASONS_LAYER)
            self.guideline = self._resolve_guideline(corpora, options.shape)
            if self.guideline:
                self.keys_by_path = match_label_paths(self.spelling_counts, self.guideline)
            self._check_any_spelling_matches()
        except UserError as error:
            errors.add_general_error(error.message)

    def list_spellings(self) -> list[LabelSpelling]:
        """Return the files' spellings, in descending order of frequency."""
        return [
            LabelSpelling(spelling, count, self._find_label_key(spelling))
            for spelling, count in self.spelling_counts.most_common()
        ]

    def get_default_match(self, spelling: str) -> str | None:
        """Return the label that `spelling` maps to without `label_overrides`, or None if there is none."""
        if self.is_ambiguous(spelling):
            return None
        if self.guideline and (key := _match_label(self.guideline, spelling) or self.keys_by_path.get(spelling)):
            return key
        infers_labels = self.new_labels or not self.guideline
        if infers_labels and not SPREADSHEET_ERROR_PATTERN.fullmatch(spelling):
            return spelling
        return None

    def is_ambiguous(self, spelling: str) -> bool:
        return normalize_name(normalize_width(spelling)) in self.ambiguous_labels

    def resolve_label_keys(self, spellings: tuple[str, ...]) -> list[str]:
        """Return the label keys of one answer, omitting the spellings that mean "no answer"."""
        assert self.guideline
        keys = []
        for spelling in spellings:
            for part in self.split_spellings.get(spelling, [spelling]):
                key = self._find_label_key(part)
                if key is None:
                    raise UserError(self._format_unknown_label_error(self._apply_override(part), self.guideline))
                keys.append(key)
        if self.guideline.shape == Shape.RANKED and any(keys) and not keys[0]:
            raise UserError("There is a secondary label but no primary.")
        return [key for key in keys if key]

    def store_layer(self, undo_log: UndoLog) -> Layer | None:
        """Create the layer, or publish `scheme` in it. Return None if the import has no guideline."""
        if self.guideline is None:
            return None
        if self.layer is None:
            self.layer = create_layer(project=self.project, name=self.layer_name, guideline=self.guideline)
            undo_log["layer"] = self.layer.pk
            undo_log["is_new_layer"] = True
        elif self.scheme:
            previous_version = self.layer.version
            version = publish_guideline(layer=self.layer, guideline=self.scheme, note="Came with an import.")
            if version != previous_version:
                undo_log["layer"] = self.layer.pk
                undo_log["new_version"] = version.pk
        return self.layer

    def _find_layer(self, name: str) -> Layer | None:
        return next((layer for layer in self._layers if layer.name == name), None)

    def _select_layer(self, name: str) -> None:
        self.layer_name = name
        self.layer = self._find_layer(name)

    def _has_mostly_reason_labels(self) -> bool:
        """Return whether over half of the files' labels are reasons and not votes. Numbers are too generic to count."""
        reasons_layer = self._find_layer(REASONS_LAYER)
        if reasons_layer is None:
            return False
        labels = set()
        for spelling in self.spelling_counts:
            labels.update(_split_label_list(self._apply_override(spelling)))
        reasons = [label for label in labels if reasons_layer.guideline.match_label(label) and not is_number(label)]
        reasons += match_label_paths(labels, reasons_layer.guideline)
        if self.layer:
            reasons = [label for label in reasons if not self.layer.guideline.match_label(label)]
        return 2 * len(reasons) > len(labels)

    def _check_any_spelling_matches(self) -> None:
        if len(self.spelling_counts) < 2 or self.ambiguous_labels:
            return
        if all(self._find_label_key(spelling) is None for spelling in self.spelling_counts):
            raise UserError(
                Message(
                    "no_matching_labels",
                    "None of these labels is one of the layer “$layer_name”."
                    " If they answer another question, name another $layer.",
                    layer_name=self.layer_name,
                    layer=OptionName("layer"),
                )
            )

    def _format_unknown_label_error(self, spelling: str, guideline: Guideline) -> str:
        label_keys = list(guideline.labels_by_key)
        if SPREADSHEET_ERROR_PATTERN.fullmatch(spelling):
            return Message(
                "spreadsheet_error",
                "“$spelling” is a spreadsheet's error, not a label. If it means no answer, say so with $match.",
                spelling=spelling,
                match=OptionName("match"),
            )
        if self.is_ambiguous(spelling):
            return self.ambiguous_labels[normalize_name(normalize_width(spelling))]
        spelling = spelling[:100]
        if guideline.shape == Shape.SCALE and is_number(normalize_name(spelling)):
            return Message(
                "unknown_scale_point",
                "The scale has no point $spelling, only $points."
                " Add it to the guideline, or name a $scheme that has it, and import into a new $round.",
                spelling=spelling,
                points=format_truncated_list(label_keys),
                scheme=OptionName("scheme"),
                round=OptionName("round"),
            )
        for layer in self._layers:
            if layer != self.layer and not is_number(spelling) and layer.guideline.match_label(spelling):
                return Message(
                    "label_of_other_layer",
                    "“$spelling” is a label of “$other_name”, not of “$layer_name”. Name the right $layer.",
                    spelling=spelling,
                    other_name=layer.name,
                    layer_name=self.layer_name,
                    layer=OptionName("layer"),
                )
        close_matches = get_close_matches(spelling, label_keys, n=1)
        return Message(
            "unknown_label",
            "“$spelling” is an unknown label.$hint Say what it means with $match. $listing",
            spelling=spelling,
            hint=f" Did you mean “{close_matches[0]}”?" if close_matches else "",
            match=OptionName("match"),
            listing=Message("label_listing", "The labels are: $names.", names=format_truncated_list(label_keys)),
        )

    def _apply_override(self, spelling: str) -> str:
        if not self.label_overrides:
            return spelling
        return self.label_overrides.get(
            normalize_name(spelling), self.label_overrides.get(normalize_name(normalize_width(spelling)), spelling)
        )

    def _find_label_key(self, spelling: str) -> str | None:
        """Return the value of `LabelSpelling.key` for `spelling`."""
        label = self._apply_override(spelling)
        if label and self.guideline:
            return _match_label(self.guideline, label) or self.keys_by_path.get(label)
        return label

    def _count_spellings(self, corpora: list[Corpus]) -> None:
        for corpus in corpora:
            final_label_counts = (
                Counter(spellings for _, spellings, _ in batch) for batch in corpus.final_labels.iterate_batches()
            )
            for answer_counts in chain(corpus.judgments.count_answers_by_batch(), final_label_counts):
                for spellings, count in answer_counts.items():
                    if sum(bool(self._apply_override(spelling)) for spelling in spellings) > 1:
                        self.has_multi_label_answers = True
                    self.spelling_counts.update(dict.fromkeys(spellings, count))
                if len(self.spelling_counts) > MAX_SPELLINGS:
                    self.spelling_counts.clear()
                    raise UserError(
                        Message(
                            "too_many_labels",
                            "There are over $count different labels, and the limit is $max_labels. Check $label.",
                            count=f"{MAX_SPELLINGS:,}",
                            max_labels=str(MAX_LABELS),
                            label=OptionName("label"),
                        )
                    )

    def _resolve_guideline(self, corpora: list[Corpus], shape: Shape | None) -> Guideline | None:
        if self.scheme and self.layer:
            # Only `publish_guideline` validates a guideline against the stored answers, so call it and roll back.
            with transaction.atomic():
                publish_guideline(layer=Layer.objects.get(pk=self.layer.pk), guideline=self.scheme)
                transaction.set_rollback(True)

        guideline = None
        if self.scheme:
            guideline = self.scheme
        elif self.layer:
            guideline = self.layer.guideline
        elif self.layer_name == REASONS_LAYER:
            guideline = loaders.load_guideline("disagreement")

        effective_shape = guideline.shape if guideline else shape
        if effective_shape in (Shape.SET, Shape.RANKED):
            self._split_list_spellings(guideline)
        if guideline is None and any(corpus.judgments for corpus in corpora):
            guideline = self._infer_guideline(corpora, shape)
            self.new_labels = list(guideline.labels_by_key)
            if shape is None and guideline.shape == Shape.SINGLE and len(self.new_labels) > 2:
                self.may_be_scale = bool(loaders.infer_scale_points(self.new_labels))
        if guideline and shape and shape != guideline.shape:
            raise UserError(
                Message(
                    "shape_mismatch",
                    "The layer “$layer_name” takes $layer_shape answers, not $shape ones. Use a new $layer.",
                    layer_name=self.layer_name,
                    layer_shape=str(guideline.shape),
                    shape=str(shape),
                    layer=OptionName("layer"),
                )
            )
        return guideline

    def _split_list_spellings(self, guideline: Guideline | None) -> None:
        """Split spellings at commas, semicolons and line breaks, except those that are themselves one label."""
        # If the files already separate labels in another way, a comma is part of a label.
        if guideline is None and self.has_multi_label_answers:
            return
        for spelling in list(self.spelling_counts):
            parts = _split_label_list(spelling)
            if not parts or parts == [spelling]:
                continue
            normalized_spelling = normalize_name(spelling)
            is_single_label = (
                normalized_spelling in self.label_overrides
                or is_number(normalized_spelling)
                or (guideline and guideline.match_label(spelling))
            )
            if not is_single_label:
                self.split_spellings[spelling] = parts
                count = self.spelling_counts.pop(spelling)
                self.spelling_counts.update(dict.fromkeys(parts, count))

    def _infer_guideline(self, corpora: list[Corpus], shape: Shape | None) -> Guideline:
        if shape is None:
            shape = next((corpus.shape for corpus in corpora if corpus.shape != Shape.SINGLE), Shape.SINGLE)
        if shape == Shape.SINGLE and self.has_multi_label_answers:
            raise UserError(
                Message(
                    "ambiguous_shape",
                    "Some answers hold several labels. Say with $shape whether they are ranked or a set.",
                    shape=OptionName("shape"),
                )
            )
        # In descending order of frequency, so that a label's most frequent spelling becomes its key.
        label_counts: Counter[str] = Counter()
        # Our own export declares its layer, and its labels are exact.
        is_own_export = all(corpus.layer for corpus in corpora if corpus.judgments)
        for spelling, count in self.spelling_counts.most_common():
            if label := self._apply_override(spelling):
                label_counts[label if is_own_export else normalize_width(label)] += count
        labels = list(label_counts)
        if not labels:
            raise UserError(
                Message(
                    "only_skips",
                    "Every judgment is a skip, so the labels are unknown. Name them with $scheme.",
                    scheme=OptionName("scheme"),
                )
            )
        labels = [label for label in labels if not SPREADSHEET_ERROR_PATTERN.fullmatch(label)]
        if not is_own_export:
            labels = self._remove_ambiguous_labels(Counter({label: label_counts[label] for label in labels}), shape)
        if shape == Shape.SCALE:
            labels += loaders.infer_scale_points([normalize_name(label) for label in labels])
        title = next((corpus.title for corpus in corpora if corpus.title), self.layer_name.capitalize())
        return loaders.build_guideline_from_labels(title[:200], labels, shape)

    def _remove_ambiguous_labels(self, label_counts: Counter[str], shape: Shape) -> list[str]:
        """Set `ambiguous_labels`, and return the other labels. A match confirms the label that it maps to."""
        if len(label_counts) <= 2 * MAX_LABELS:
            self.ambiguous_labels = find_ambiguous_labels(label_counts, shape)
        confirmed_names = {normalize_name(normalize_width(label)) for label in self.label_overrides.values()}
        rejected_names = self.ambiguous_labels.keys() - confirmed_names
        labels = [label for label in label_counts if normalize_name(label) not in rejected_names]
        if rejected_names and not labels:
            raise UserError(self.ambiguous_labels[min(rejected_names)])
        return labels


def _match_label(guideline: Guideline, spelling: str) -> str | None:
    return guideline.match_label(spelling) or guideline.match_label(normalize_width(spelling))


def _resolve_match_chains(matches: dict[str, str]) -> dict[str, str]:
    """Return normalized spelling -> label, following a match whose label is itself matched."""
    direct_labels = {normalize_name(spelling): label.strip() for spelling, label in matches.items()}
    resolved_labels = {}
    for name, direct_label in direct_labels.items():
        chain_names = [name]
        label = direct_label
        while (next_name := normalize_name(label)) in direct_labels and next_name not in chain_names:
            chain_names.append(next_name)
            label = direct_labels[next_name]
        # A swap (a=b, b=a) and a renumbering (1=2, 2=3) apply simultaneously.
        is_swap = next_name in chain_names[:-1]
        is_renumbering = all(map(is_number, [*chain_names, next_name]))
        resolved_labels[name] = direct_label if is_swap or is_renumbering else label
    return resolved_labels


def _split_label_list(spelling: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;\r\n]", spelling) if part.strip()]


def _resolve_layer_name(corpora: list[Corpus], requested_name: str) -> str:
    """Return the slug of `requested_name`, else that of the layer that the files declare, else ""."""
    if requested_name:
        return build_slug(requested_name, "layer")
    declared_names = sorted({corpus.layer for corpus in corpora if corpus.layer})
    if len(declared_names) > 1:
        raise UserError(f"These files hold different layers ({', '.join(declared_names)}). Import one at a time.")
    return build_slug(declared_names[0], "layer") if declared_names else ""
