"""Writing a table as a directory with one file per split, which Hugging Face `datasets` can load."""

from collections.abc import Sequence
from dataclasses import replace
from typing import IO, NamedTuple
from zipfile import ZipFile

from annotation.formats.writers import WRITERS, card_markup
from annotation.formats.writers.bundle import ZipBundle
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.scope import ExportScope
from taxonomy.errors import UserError

MAX_SPLITS = 50


class SplitFile(NamedTuple):
    """One split of one table."""

    # The Parquet file. `datasets` loads that format because it never parses text as a date or a missing value.
    path: str
    row_count: int


def build_split_scopes(scope: ExportScope) -> dict[str, ExportScope]:
    """Return a scope for each split, by the split's name in the dataset."""
    if scope.split is not None:
        splits = [scope.split]
    else:
        items = scope.layer.project.items
        splits = list(items.order_by().values_list("split", flat=True).distinct()[: MAX_SPLITS + 1])
    if len(splits) > MAX_SPLITS:
        raise UserError(f"A dataset has one file for each of up to {MAX_SPLITS} splits, and this project has more.")
    return {name: replace(scope, split=split) for split, name in card_markup.build_split_names(splits).items()}


def add_table(
    bundle: ZipBundle, directory: str, scope: ExportScope, content: str, file_formats: Sequence[str]
) -> dict[str, SplitFile]:
    """Write each split in each format, and return the files by split. Skip empty splits: `datasets` fails on them."""
    split_files = {}
    for split, split_scope in build_split_scopes(scope).items():
        table = TABLE_CLASSES[content](split_scope)
        if not table.has_rows():
            continue
        for file_format in file_formats:
            with bundle.create_file(f"{directory}/{split}.{file_format}") as file:
                row_count = table.write_rows(file, WRITERS[file_format])
            split_files[split] = SplitFile(f"{directory}/{split}.parquet", row_count)
    return split_files


def write_dataset(file: IO[bytes], name: str, scope: ExportScope, content: str, notes: list[str]) -> int:
    """Write a zip file with the directory `name`, and return the total row count."""
    with ZipFile(file, "w") as zip_file:
        bundle = ZipBundle(zip_file, name)
        split_files = add_table(bundle, "data", scope, content, ["parquet"])
        if not split_files:
            raise UserError("The export has no rows, and `datasets` cannot load an empty directory.")
        bundle.add_text("README.md", _render_readme(scope, content, split_files, notes))
    return sum(split_file.row_count for split_file in split_files.values())


def _render_readme(scope: ExportScope, content: str, split_files: dict[str, SplitFile], notes: list[str]) -> str:
    table_class = TABLE_CLASSES[content]
    title = f"{scope.layer.project.name}: {scope.layer.name}"
    paths = {split: split_file.path for split, split_file in split_files.items()}
    row_counts = [(split, split_file.row_count) for split, split_file in split_files.items()]
    blocks = [
        card_markup.format_front_matter(title, {"default": paths}),
        f"# {card_markup.escape_markdown(title)}",
        f"{table_class.title}. {table_class.description}",
        card_markup.format_markdown_table(["Split", "Rows"], row_counts),
        *map(card_markup.escape_markdown, notes),
    ]
    return "\n\n".join(blocks) + "\n"
