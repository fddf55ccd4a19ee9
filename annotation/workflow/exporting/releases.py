"""Building a release: a zip file with the tables by split, the guidelines, a dataset card and checksums."""

import hashlib
from collections.abc import Collection, Sequence
from zipfile import ZipFile

from django.db.models import Exists, OuterRef

from annotation.formats.writers.bundle import ZipBundle
from annotation.models import GuidelineVersion, Judgment, Layer, Member, Project
from annotation.workflow.exporting.dataset_card import (
    ReleasedLayer,
    ReleaseMetadata,
    build_method_paragraphs,
    render_dataset_card,
)
from annotation.workflow.exporting.huggingface import add_table
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.result import ZIP_CONTENT_TYPE, ExportResult, open_export
from annotation.workflow.exporting.scope import ExportFilters, ExportScope, build_export_scope, check_visibility
from annotation.workflow.formatting import format_count
from annotation.workflow.items.redaction import remove_item_examples
from annotation.workflow.projects.project_setup import find_layer
from taxonomy import yaml_file
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

RELEASE_CONTENTS = ("final", "soft", "judgments")
# JSON Lines stays readable without any library. Parquet is for `datasets` and pandas.
RELEASE_FILE_FORMATS = ("jsonl", "parquet")


def list_labelled_layers(project: Project) -> list[Layer]:
    return list(project.layers.filter(Exists(Judgment.objects.filter(round__layer=OuterRef("pk")))))


def build_release(
    *,
    project: Project,
    viewer: Member | None = None,
    layers: Sequence[str] = (),
    ids_only: bool = False,
    keep: Collection[str] = (),
    licence: str = "",
    authors: Sequence[str] = (),
) -> ExportResult:
    """`layers` has layer names, and defaults to every layer with judgments."""
    privacy = PrivacyOptions(anonymous=True, ids_only=ids_only, keep=keep)
    stem = f"{project.slug}-release"
    with open_export(project.pk, f"{stem}.zip", ZIP_CONTENT_TYPE) as export, ZipFile(export.file, "w") as zip_file:
        selected_layers = _select_layers(project, layers)
        for layer in selected_layers:
            check_visibility(layer, viewer)
        scopes = [build_export_scope(layer, ExportFilters(), privacy) for layer in selected_layers]
        # Compute the statistics before writing any table, so that their peak memory does not add to Arrow's.
        paragraphs_by_layer = {scope.layer: build_method_paragraphs(scope) for scope in scopes}
        bundle = ZipBundle(zip_file, stem)
        released_layers = [_add_layer(bundle, scope, paragraphs_by_layer[scope.layer]) for scope in scopes]
        version = hashlib.sha256(bundle.format_checksums().encode()).hexdigest()[:12]
        metadata = ReleaseMetadata(version, licence, authors)
        bundle.add_text("README.md", render_dataset_card(project, released_layers, privacy, metadata))
        bundle.add_text("SHA256SUMS", bundle.format_checksums())

        for released in released_layers:
            layer_name = released.scope.layer.name
            export.layers.append(layer_name)
            export.notes.append(f"Unresolved items in “{layer_name}”: {released.counts['unresolved']:,}.")
            for name, count in released.counts.items():
                export.counts[name] = export.counts.get(name, 0) + count
        export.content_summary = f"the release {version}, with {format_count(export.counts['judgments'], 'judgment')},"
    return export


def _select_layers(project: Project, layer_names: Sequence[str]) -> list[Layer]:
    requested_layers = [find_layer(project, name) for name in layer_names]
    labelled_layers = list_labelled_layers(project)
    for layer in requested_layers:
        if layer not in labelled_layers:
            raise UserError(
                f"A release needs judgments in each of its layers, and “{layer.name}” has none."
                " Import some, or run a round."
            )
    if not labelled_layers:
        raise UserError("A release needs judgments in each of its layers. Import some, or run a round.")
    if not requested_layers:
        return labelled_layers
    return [layer for layer in labelled_layers if layer in requested_layers]


def _add_layer(bundle: ZipBundle, scope: ExportScope, method_paragraphs: list[str]) -> ReleasedLayer:
    layer = scope.layer
    tables = {}
    for content in RELEASE_CONTENTS:
        split_files = add_table(bundle, f"data/{layer.name}/{content}", scope, content, RELEASE_FILE_FORMATS)
        if split_files:
            tables[content] = split_files

    versions = _list_used_versions(layer)
    guidelines = [version.guideline for version in versions]
    if "texts" in scope.privacy.omitted_categories:
        guidelines = remove_item_examples(guidelines, layer.project.items.all())
    guidelines = [_anonymize_guideline(guideline, scope) for guideline in guidelines]
    guideline_paths = [f"guidelines/{layer.name}-v{version.number}.yaml" for version in versions]
    for path, guideline in zip(guideline_paths, guidelines, strict=True):
        bundle.add_text(path, yaml_file.dump_guideline(guideline))
    return ReleasedLayer(
        scope=scope,
        counts=scope.count_rows(),
        method_paragraphs=method_paragraphs,
        tables=tables,
        guideline_paths=guideline_paths,
        guideline=guidelines[-1],
    )


def _list_used_versions(layer: Layer) -> list[GuidelineVersion]:
    """Return the versions that a round or a resolution uses, and the current version, oldest first."""
    version_ids = {layer.version.pk, *layer.rounds.values_list("version", flat=True)}
    version_ids.update(layer.resolutions.values_list("version", flat=True).order_by().distinct())
    return list(GuidelineVersion.objects.filter(pk__in=version_ids).order_by("number"))


def _anonymize_guideline(guideline: Guideline, scope: ExportScope) -> Guideline:
    document = guideline.model_dump()
    for label in document["labels"]:
        for field in ("examples", "cases"):
            for example in label[field]:
                # The `why` of a decided case, or of an example that refers to an item, is a lead's reason.
                if "notes" in scope.privacy.omitted_categories and (field == "cases" or example["item"]):
                    example["why"] = ""
                example["item"] = scope.anonymize_key(example["item"])
    return Guideline.model_validate(document)
