"""Rendering a release's README.md: its contents, methods, statistics and citation."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import Count

from annotation.formats.native import METADATA_PREFIX
from annotation.formats.writers.card_markup import (
    escape_markdown,
    format_bibtex,
    format_front_matter,
    format_markdown_table,
)
from annotation.models import Outcome, Project, Round
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.huggingface import SplitFile
from annotation.workflow.exporting.labels import list_unmerged_label_keys
from annotation.workflow.exporting.privacy import PERSONAL_DATA_TITLES, PrivacyOptions
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.annotators import has_anonymous_votes
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from annotation.workflow.statistics.procedure import describe_round
from annotation.workflow.statistics.selection import select_judgments
from taxonomy.guideline import Guideline, unpack_answer
from taxonomy.levels import AGREEMENT_LEVELS

COLUMN_DESCRIPTIONS = {
    "`item`, `split`": "The item’s id, which is text, and its split",
    "`agreement_level`": "`A++` where all votes agree, `A+` from 75%, `A0` below. "
    "Ratings agree within a quarter of the scale. For a reason, that of the votes",
    "`label`, `secondary`": "Keys from the guideline. A set is joined by `\\|`",
    "`category`, `secondary_category`": "Where the labels form a tree",
    "`guideline_version`": "The version under which the label was given",
    "`annotator`": "Empty for an anonymous vote",
    "`source`": "`person`, `model` or `adjudication`",
    "`basis`": "How a final label came about: `majority`, `agreed` or `adjudicated`. "
    "The majority of ratings is their median",
    "`votes`, `share.KEY`": "The number of votes, and each label’s share of them",
    "`rating_mean`, `rating_std`": "On a scale, the mean and the sample standard deviation of the ratings",
    "`status`": "`labelled`, `skipped` or `flagged`",
    "`round_kind`, `repeat`, `excluded`": "Practice, retests, repeats and excluded annotators count in no label",
    "`blind_label`": "The answer that agreement uses, where the annotator changed it after seeing others’",
}
BASIS_DESCRIPTIONS = {
    Outcome.Basis.MAJORITY: "by majority",
    Outcome.Basis.AGREED: "from answers that agree or a single answer",
    Outcome.Basis.ADJUDICATED: "by adjudication",
}


class ReleasedLayer(NamedTuple):
    scope: ExportScope
    counts: dict[str, int]
    method_paragraphs: list[str]
    # By content, then by split.
    tables: dict[str, dict[str, SplitFile]]
    guideline_paths: list[str]
    # The latest version, after redaction.
    guideline: Guideline


class ReleaseMetadata(NamedTuple):
    version: str
    licence: str
    authors: Sequence[str]


def build_method_paragraphs(scope: ExportScope) -> list[str]:
    """Return the Markdown paragraphs on a layer's method and agreement."""
    selection = select_judgments(layer=scope.layer)
    for round in selection.rounds:
        # A sample's filter contains a metadata column's name and value. These instances are never saved.
        if "metadata_field" not in round.sample:
            continue
        if not scope.is_column_included(METADATA_PREFIX + round.sample["metadata_field"]):
            round.sample = round.sample | {"metadata_field": "a metadata field", "metadata_value": "[omitted]"}
    include_metadata = "metadata" not in scope.privacy.omitted_categories
    paragraph = build_methods_paragraph(
        selection,
        include_metadata=include_metadata,
        include_groups="attributes" not in scope.privacy.omitted_categories,
        include_exclusion_reasons="notes" not in scope.privacy.omitted_categories,
    )
    if not paragraph:
        summary = "No round has an item with two blind judgments that count, so agreement is not known."
        return [summary, *_describe_other_rounds(scope, [], include_metadata)]
    noun = "rounds" if len(selection.rounds) > 1 else "round"
    round_names = ", ".join(f"“{round.name}”" for round in selection.rounds)
    summary = f"These figures are from the {noun} {round_names}. {paragraph}"
    return [escape_markdown(summary), *_describe_other_rounds(scope, selection.rounds, include_metadata)]


def _describe_other_rounds(scope: ExportScope, described_rounds: list[Round], include_metadata: bool) -> list[str]:
    """Return a paragraph for each round that has released judgments and is not in `described_rounds`."""
    rounds = [round for round in scope.get_rounds() if round not in described_rounds and round.judgments.exists()]
    paragraphs = [" ".join(describe_round(round, include_metadata=include_metadata)) for round in rounds]
    return [escape_markdown(paragraph) for paragraph in paragraphs if paragraph]


def render_dataset_card(
    project: Project, layers: list[ReleasedLayer], privacy: PrivacyOptions, metadata: ReleaseMetadata
) -> str:
    configs = {}
    for released in layers:
        for content, split_files in released.tables.items():
            paths = {split: split_file.path for split, split_file in split_files.items()}
            configs[f"{released.scope.layer.name}-{content}"] = paths
    default_config = next(iter(configs))
    licence = metadata.licence.strip()
    authors = " and ".join(metadata.authors)

    blocks = [
        format_front_matter(
            project.name, configs, license=_get_licence_identifier(licence), task_categories=["text-classification"]
        ),
        f"# {escape_markdown(project.name)}",
        f"Every annotator’s judgment, with final and soft labels. Version `{metadata.version}`.",
    ]
    if project.content_warning:
        blocks.append(f"**Content warning.** {escape_markdown(project.content_warning)}")
    blocks += [
        f'```python\nfrom datasets import load_dataset\n\ndata = load_dataset("PATH", "{default_config}")\n```',
        "PATH is this folder. Each table is in `data/`, as Parquet and as JSON Lines, with a file for each split."
        " `sha256sum --check SHA256SUMS` verifies the files.",
    ]
    for released in layers:
        blocks += _render_layer_section(released)
    blocks += [
        "## Columns",
        _render_column_table(),
        "## Personal data",
        _render_privacy_statement(privacy),
        "## Licence and citation",
        f"Licence: {escape_markdown(licence)}." if licence else "No licence has been stated.",
        format_bibtex(project.slug, title=project.name, author=authors, note=f"Version {metadata.version}"),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _get_licence_identifier(licence: str) -> str:
    """The Hugging Face Hub accepts only short identifiers, such as `cc-by-4.0`."""
    if not licence:
        return "unknown"
    return licence if re.fullmatch(r"[a-z0-9.-]+", licence) else "other"


def _render_layer_section(released: ReleasedLayer) -> Iterator[str]:
    scope = released.scope
    yield f"## {escape_markdown(scope.layer.name.capitalize())}"
    yield escape_markdown(released.guideline.question or released.guideline.title)
    if model_judgment_count := scope.count_model_judgments():
        judgments = format_count(released.counts["judgments"], "judgment")
        final_labels = format_count(scope.layer.outcomes.filter(by_model=True).exclude(final="").count(), "final label")
        yield f"**Model-labelled:** {model_judgment_count:,} of {judgments}, and {final_labels}."
    yield _render_row_count_table(released)
    yield _describe_unlabelled_items(released.counts)
    yield "### Labels"
    guideline_paths = ", ".join(f"`{path}`" for path in released.guideline_paths)
    yield f"The guideline, in each version that was used: {guideline_paths}."
    yield _render_label_table(scope)
    yield "### Method and agreement"
    yield from released.method_paragraphs
    yield _render_outcome_summary(scope)
    yield _render_round_table(scope)


def _render_row_count_table(released: ReleasedLayer) -> str:
    # The last table, the judgments, has the most splits, so it determines their order.
    splits = list(dict.fromkeys(split for split_files in reversed(released.tables.values()) for split in split_files))
    rows: list[tuple[str | int, ...]] = []
    for content, split_files in released.tables.items():
        row_counts = [split_files[split].row_count if split in split_files else 0 for split in splits]
        config = f"{released.scope.layer.name}-{content}"
        rows.append((TABLE_CLASSES[content].title, config, *row_counts, sum(row_counts)))
    return format_markdown_table(["Rows", "Config", *splits, "All"], rows)


def _describe_unlabelled_items(counts: dict[str, int]) -> str:
    sentences = [f"Unresolved, and so not among the final labels: {format_count(counts['unresolved'], 'item')}."]
    if counts["standing"]:
        sentences.append(f"On {counts['standing']:,} of them a lead has let the disagreement stand.")
    if counts["unjudged"]:
        sentences.append(f"With no label in this layer: {format_count(counts['unjudged'], 'item')}.")
    return " ".join(sentences)


def _render_label_table(scope: ExportScope) -> str:
    guideline = scope.layer.counted_guideline
    final_counts = Counter[str]()
    for final, count in scope.get_outcomes().values_list("final").annotate(count=Count("*")):
        answer = guideline.resolve_merged_labels(unpack_answer(final))
        final_counts.update(dict.fromkeys(guideline.get_primary_labels(answer), count))
    labels = [guideline.labels_by_key[key] for key in list_unmerged_label_keys(guideline)]
    columns: dict[str, list[str] | list[int]] = {
        "Key": [label.key for label in labels],
        "Name": [label.name for label in labels],
        "Category": [guideline.format_answer((label.category,)) if label.category else "" for label in labels],
        "Final labels": [final_counts[label.key] for label in labels],
    }
    nonempty_columns = {name: cells for name, cells in columns.items() if set(cells) != {""}}
    return format_markdown_table(list(nonempty_columns), zip(*nonempty_columns.values(), strict=True))


def _render_outcome_summary(scope: ExportScope) -> str:
    outcomes = scope.get_outcomes()
    basis_counts = dict(outcomes.exclude(final="").values_list("basis").annotate(count=Count("*")))
    level_counts = dict(outcomes.values_list("level").annotate(count=Count("*")))
    basis_phrases = [
        f"{basis_counts[basis]:,} {description}"
        for basis, description in BASIS_DESCRIPTIONS.items()
        if basis in basis_counts
    ]
    level_phrases = [f"{level_counts[level]:,} at {level}" for level in AGREEMENT_LEVELS if level in level_counts]
    sentences = []
    if basis_phrases:
        sentences.append(f"Final labels: {', '.join(basis_phrases)}.")
    if level_phrases:
        sentences.append(f"Items by agreement in this layer: {', '.join(level_phrases)}.")
    return " ".join(sentences)


def _render_round_table(scope: ExportScope) -> str:
    model_ids = list(scope.layer.project.annotators.filter(is_model=True).values_list("pk", flat=True))
    rows = []
    for round in scope.get_rounds():
        counts = round.judgments.without_withdrawn().aggregate(
            items=Count("item", distinct=True), annotators=Count("annotator", distinct=True), judgments=Count("pk")
        )
        if has_anonymous_votes(scope.layer.project, [round]):
            counts["annotators"] = "unknown"
        if not counts["judgments"]:
            continue
        if not round.has_people:
            source = "models"
        elif round.judgments.filter(annotator__in=model_ids).exists():
            source = "people and models"
        else:
            source = "people"
        rows.append((round.name, round.kind, source, f"v{round.version.number}", *counts.values()))
    header = ["Round", "Kind", "Labelled by", "Guideline", "Items", "Annotators", "Judgments"]
    return format_markdown_table(header, rows)


def _render_column_table() -> str:
    """The cells contain Markdown, which `format_markdown_table` would escape."""
    lines = ["| Column | Meaning |", "| --- | --- |"]
    lines += [f"| {columns} | {description} |" for columns, description in COLUMN_DESCRIPTIONS.items()]
    return "\n".join(lines)


def _render_privacy_statement(privacy: PrivacyOptions) -> str:
    omitted_titles = []
    included_titles = []
    for category, title in PERSONAL_DATA_TITLES.items():
        if category in privacy.omitted_categories:
            omitted_titles.append(title.lower())
        else:
            included_titles.append(title.lower())
    sentences = []
    if "names" in privacy.omitted_categories:
        sentences.append("Annotators have pseudonyms, which are the same in every release of this project.")
    if "texts" in privacy.omitted_categories:
        sentences.append("The texts are left out: join them to the data by `item`.")
    if omitted_titles:
        sentences.append(f"Left out: {'; '.join(omitted_titles)}.")
    if included_titles:
        sentences.append(f"Included: {'; '.join(included_titles)}.")
    return " ".join(sentences)
