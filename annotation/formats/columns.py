"""Assign a role to each column of a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch

from annotation.formats.corpus import Corpus, FileProblem
from annotation.formats.options import ColumnRole, ReadOptions
from taxonomy.errors import Message, OptionName, UserError, join_messages
from taxonomy.normalization import normalize_name

# Column names as `normalize_name` returns them, in order of precedence.
ID_COLUMN_NAMES = (
    "item",
    "itemid",
    "id",
    "key",
    "tweetid",
    "textid",
    "postid",
    "commentid",
    "pairid",
    "instanceid",
    "sentenceid",
)
TEXT_COLUMN_NAMES = (
    "text",
    "tweet",
    "sentence",
    "tweettext",
    "fulltext",
    "post",
    "content",
    "message",
    "body",
    "commenttext",
    "comment",
    "dialogue",
    "turns",
)
TEXT_PAIR_COLUMN_NAMES = (("premise", "hypothesis"), ("sentence1", "sentence2"), ("question1", "question2"))
ANNOTATOR_COLUMN_NAMES = (
    "annotator",
    "annotatorid",
    "rater",
    "raterid",
    "coder",
    "coderid",
    "worker",
    "workerid",
    "judge",
)
LABEL_COLUMN_NAMES = (
    "label",
    "primary",
    "labels",
    "vote",
    "annotation",
    "rating",
    "answer",
    "judgment",
    "judgement",
    "class",
)
# Every installation of a tool has an account with such a name, whoever uses it.
DEFAULT_ACCOUNT_NAMES = {"admin", "all", "user", "0", "1", "2"}
SECONDARY_COLUMN_NAMES = ("secondary", "secondarylabel")
CONTEXT_COLUMN_NAMES = ("context", "parent", "parenttext", "parentpost")
DOCUMENT_COLUMN_NAMES = ("document", "documentid", "docid", "articleid", "threadid")
POSITION_COLUMN_NAMES = ("position", "sentenceindex", "sentencenumber")
# Columns that belong to a judgment and never to its item.
NOTE_COLUMN_NAMES = {
    noun + suffix for noun in ("comment", "note", "remark", "explanation", "rationale") for suffix in ("", "s")
}
TIMING_COLUMN_NAMES = {"seconds", "leadtime", "timespent", "timetaken", "worktimeinseconds"}
# The names that identify a row as the header.
KNOWN_COLUMN_NAMES = {"secondary", "split", "group"}.union(
    ID_COLUMN_NAMES, TEXT_COLUMN_NAMES, ANNOTATOR_COLUMN_NAMES, LABEL_COLUMN_NAMES, *TEXT_PAIR_COLUMN_NAMES
)
WIDE_COLUMN_PATTERN = re.compile(r"(rater|annotator|coder|judge|ann)[0-9]+")
SINGLE_COLUMN_ROLES = (
    ColumnRole.ID,
    ColumnRole.ANNOTATOR,
    ColumnRole.VOTES,
    ColumnRole.SPLIT,
    ColumnRole.CONTEXT,
    ColumnRole.DOCUMENT,
    ColumnRole.POSITION,
)
# The roles that each select a layout other than a label column, with that layout's description.
LAYOUT_ROLES = {
    ColumnRole.WIDE: "A column for each annotator",
    ColumnRole.VOTES: "A list of votes for each item",
    ColumnRole.COUNTS: "Vote counts for each item",
    ColumnRole.ONE_HOT: "A column for each label",
}
# A table with an annotator column and none of these roles lists annotators.
ITEM_TABLE_ROLES = (
    ColumnRole.ID,
    ColumnRole.TEXT,
    ColumnRole.LABEL,
    ColumnRole.SECONDARY,
    *LAYOUT_ROLES,
    ColumnRole.FINAL,
)


@dataclass(frozen=True)
class ToolColumns:
    """The column roles that another tool's export format defines."""

    # The tool's own item id, used if no input column is an id.
    id: str
    annotator: str
    # The columns that were displayed to annotators.
    inputs: Sequence[str]
    # The answers to closed questions.
    choices: Sequence[str]


def count_known_column_names(cells: Sequence[str], options: ReadOptions) -> int:
    """Return the number of distinct `cells` that are recognized column names."""
    recognized_names = KNOWN_COLUMN_NAMES | {normalize_name(name) for name, _ in options.named_columns}
    names = {normalize_name(cell) for cell in cells[:500] if len(cell) < 100}
    return sum(name in recognized_names or bool(WIDE_COLUMN_PATTERN.fullmatch(name)) for name in names)


def check_named_columns(corpora: Sequence[Corpus], options: ReadOptions) -> None:
    """Record a problem for each column that `options` names and none of the `corpora` has."""
    tables = [corpus for corpus in corpora if corpus.column_roles]
    if not tables:
        return
    header = list(dict.fromkeys(column for corpus in tables for column in corpus.column_roles))
    normalized_names = set(map(normalize_name, header))
    aliases = {alias for corpus in tables for alias in corpus.column_aliases}
    messages = []
    for name, _ in options.named_columns:
        if normalize_name(name) not in normalized_names and name not in aliases:
            messages.append(f"There is no column “{name}”.")
    for pattern, _ in options.column_patterns:
        if not match_columns(header, [pattern]) and pattern not in aliases:
            messages.append(f"No column matches “{pattern}”.")
    if messages:
        # Replace the table's other problems, which are consequences of these.
        tables[0].problems = [
            FileProblem(tables[0].full_name, "", join_messages(" ", message, _format_column_list(header)))
            for message in messages
        ]


class ColumnAssignment:
    """The role of each column in `header`. Roles in `options` take precedence over those inferred from names."""

    def __init__(self, header: Sequence[str], options: ReadOptions, tool_columns: ToolColumns | None = None) -> None:
        self.header = header
        self.options = options
        self.tool_columns = tool_columns
        self.by_role: dict[ColumnRole, list[str]] = defaultdict(list)
        # Maps each column that has no role yet to its normalized name.
        self.unassigned = {column: normalize_name(column) for column in header}

        first_column_by_name = {name: column for column, name in reversed(self.unassigned.items())}
        for name, role in options.named_columns:
            self._assign_role(role, name if name in header else first_column_by_name.get(normalize_name(name)))
        for pattern_role in LAYOUT_ROLES:
            patterns = [pattern for pattern, role in options.column_patterns if role == pattern_role]
            self._assign_role(pattern_role, *match_columns(list(self.unassigned), patterns))
        if tool_columns:
            self._infer_item_columns(tool_columns.inputs)
            self._infer_tool_columns(tool_columns)
        else:
            self._infer_item_columns(header)
            self._infer_answer_columns()
        if self.is_annotator_table:
            self._infer_column(ColumnRole.GROUP, ["group"], header)
        self.by_role[ColumnRole.OTHER] += self.unassigned

    @property
    def role_by_column(self) -> dict[str, ColumnRole]:
        roles = {column: role for role, columns in self.by_role.items() for column in columns}
        return {column: roles[column] for column in self.header}

    @property
    def label_columns(self) -> list[str]:
        return self.by_role[ColumnRole.LABEL] + self.by_role[ColumnRole.SECONDARY]

    @property
    def is_annotator_table(self) -> bool:
        return bool(self.by_role[ColumnRole.ANNOTATOR]) and not any(self.by_role[role] for role in ITEM_TABLE_ROLES)

    @property
    def has_paired_annotators(self) -> bool:
        """True if the n-th annotator column names the annotator of the n-th wide column."""
        return len(self.by_role[ColumnRole.ANNOTATOR]) == len(self.by_role[ColumnRole.WIDE]) > 1

    @property
    def layout_role(self) -> ColumnRole | None:
        return next((role for role in LAYOUT_ROLES if self.by_role[role]), None)

    @property
    def layout_description(self) -> str:
        if self.is_annotator_table:
            return "A row for each annotator"
        if self.layout_role:
            return LAYOUT_ROLES[self.layout_role]
        return "A row for each judgment" if self.label_columns else "A row for each item"

    def get_first_column(self, role: ColumnRole) -> str | None:
        return next(iter(self.by_role[role]), None)

    def validate_roles(self) -> None:
        for role in (*SINGLE_COLUMN_ROLES, ColumnRole.GROUP, ColumnRole.FINAL):
            columns = self.by_role[role]
            if len(columns) > 1 and not (role == ColumnRole.ANNOTATOR and self.has_paired_annotators):
                role_title = "final label" if role == ColumnRole.FINAL else role
                raise UserError(f"Both “{columns[0]}” and “{columns[1]}” are given as the {role_title}. Choose one.")
        if self.is_annotator_table:
            return

        has_id = bool(self.by_role[ColumnRole.ID])
        has_annotator = bool(self.by_role[ColumnRole.ANNOTATOR]) and not self.has_paired_annotators
        has_labels = bool(self.label_columns)
        if self.by_role[ColumnRole.GROUP] and not has_annotator:
            raise self._build_error(
                "A group is an annotator's, and no column names one.", _build_column_hint("annotator")
            )
        self._check_layout_conflicts()
        expects_labels = bool(self.tool_columns.choices) if self.tool_columns else has_annotator
        expects_labels = expects_labels and not self.layout_role
        if not self.by_role[ColumnRole.LABEL] and (has_labels or expects_labels):
            self._check_multi_item_tasks()
            # A tool's answers come after its inputs, which could fill the abridged list.
            column_list = _format_column_list(self.tool_columns.choices if self.tool_columns else self.header)
            raise UserError(join_messages(" ", "No column holds the labels.", _build_column_hint("label"), column_list))
        has_answers = has_labels or bool(self.layout_role or self.by_role[ColumnRole.FINAL])
        # If each row has several votes, as in a reliability matrix, the row is the item and its number is the id.
        has_keys = has_id or self.layout_role not in (None, ColumnRole.ONE_HOT)
        if not self.by_role[ColumnRole.TEXT] and not (has_keys and has_answers):
            raise self._build_error(
                "No column holds the text.",
                _build_column_hint("text"),
                "Labels can come without texts, but then need ids.",
            )
        # Ignoring either option would silently create new items, or merge many annotators into one.
        if self.options.id and not has_id:
            raise self._build_error(f"There is no column “{self.options.id}”.")
        if self.options.annotator and has_labels and not has_annotator:
            raise self._build_error(f"There is no column “{self.options.annotator}”.")

    def _check_multi_item_tasks(self) -> None:
        """Raise if a tool's inputs and answers have the same numbers, as “text_1, text_2, tone1, tone2” do."""
        if not self.tool_columns:
            return
        input_numbers, answer_numbers = (
            {number for column in columns for number in re.findall("[0-9]+$", column)}
            for columns in (self.tool_columns.inputs, self.tool_columns.choices)
        )
        item_count = len(input_numbers & answer_numbers)
        if item_count > 2:
            raise UserError(
                Message(
                    "multi_item_tasks",
                    "Each row holds $count items in numbered columns, and $label would read only one of them."
                    " Reshape the file to one row for each judgment, with the columns id, text, annotator and label.",
                    count=str(item_count),
                    label=OptionName("label"),
                )
            )

    def _check_layout_conflicts(self) -> None:
        layout_role = self.layout_role
        if layout_role is None:
            return
        excluded_roles = [role for role in LAYOUT_ROLES if role != layout_role]
        if layout_role != ColumnRole.VOTES:
            excluded_roles += [ColumnRole.LABEL, ColumnRole.SECONDARY]
        if layout_role in (ColumnRole.WIDE, ColumnRole.COUNTS):
            if not self.has_paired_annotators:
                excluded_roles.append(ColumnRole.ANNOTATOR)
            excluded_roles.append(ColumnRole.HIGHLIGHTS)
        for role in excluded_roles:
            if column := self.get_first_column(role):
                raise UserError(
                    Message(
                        "conflicting_layout",
                        "With $layout, no column can have the meaning $role, and “$column” has it.",
                        layout=OptionName(layout_role.replace("-", "_")),
                        role=str(role),
                        column=column,
                    )
                )

    def _build_error(self, *sentences: str) -> UserError:
        return UserError(join_messages(" ", *sentences, _format_column_list(self.header)))

    def _infer_item_columns(self, candidates: Sequence[str]) -> None:
        self._infer_column(ColumnRole.ID, ID_COLUMN_NAMES, candidates)
        for pair in TEXT_PAIR_COLUMN_NAMES:
            pair_columns = [self._find_column([name], candidates) for name in pair]
            if not self.by_role[ColumnRole.TEXT] and None not in pair_columns:
                self._assign_role(ColumnRole.TEXT, *pair_columns)
        self._infer_column(ColumnRole.TEXT, TEXT_COLUMN_NAMES, candidates)
        self._infer_column(ColumnRole.SPLIT, ["split"], candidates)
        if self.tool_columns:
            self._infer_only_remaining_column(ColumnRole.TEXT, candidates)
        if self.by_role[ColumnRole.TEXT]:
            self._infer_column(ColumnRole.CONTEXT, CONTEXT_COLUMN_NAMES, candidates)
            self._infer_column(ColumnRole.DOCUMENT, DOCUMENT_COLUMN_NAMES, candidates)
        if self.by_role[ColumnRole.DOCUMENT]:
            self._infer_column(ColumnRole.POSITION, POSITION_COLUMN_NAMES, candidates)

    def _infer_answer_columns(self) -> None:
        if self.layout_role in (None, ColumnRole.ONE_HOT):
            self._infer_column(ColumnRole.ANNOTATOR, ANNOTATOR_COLUMN_NAMES, self.header)
        if not (self.layout_role or self.label_columns or self.by_role[ColumnRole.ANNOTATOR]):
            self._assign_role(ColumnRole.WIDE, *self._find_wide_columns())
        if not self.layout_role:
            self._infer_label_columns(self.header)

    def _find_wide_columns(self) -> list[str]:
        rater_columns = [column for column, name in self.unassigned.items() if WIDE_COLUMN_PATTERN.fullmatch(name)]
        if rater_columns:
            return rater_columns
        numbered_columns = [column for column, name in self.unassigned.items() if re.match(r"label.*[0-9]", name)]
        # Two numbered label columns could also be a primary and a secondary label.
        return numbered_columns if len(numbered_columns) > 2 else []

    def _infer_tool_columns(self, tool_columns: ToolColumns) -> None:
        for role, column in ((ColumnRole.ID, tool_columns.id), (ColumnRole.ANNOTATOR, tool_columns.annotator)):
            if not self.by_role[role] and column in self.unassigned:
                self._assign_role(role, column)
        # If another column names the annotators, the tool's worker id must not be stored as metadata.
        if tool_columns.annotator in self.unassigned:
            self._assign_role(ColumnRole.IGNORE, tool_columns.annotator)
        if not self.layout_role:
            self._infer_label_columns(tool_columns.choices)
            self._infer_only_remaining_column(ColumnRole.LABEL, tool_columns.choices)

    def _infer_label_columns(self, candidates: Sequence[str]) -> None:
        if not self.options.label or not self.label_columns:
            self._infer_column(ColumnRole.LABEL, LABEL_COLUMN_NAMES, candidates)
            if self.label_columns:
                self._infer_column(ColumnRole.SECONDARY, SECONDARY_COLUMN_NAMES, candidates)

    def _infer_column(self, role: ColumnRole, names: Sequence[str], candidates: Sequence[str]) -> None:
        if not self.by_role[role]:
            self._assign_role(role, self._find_column(names, candidates))

    def _infer_only_remaining_column(self, role: ColumnRole, candidates: Sequence[str]) -> None:
        remaining_columns = [column for column in candidates if column in self.unassigned]
        if not self.by_role[role] and len(remaining_columns) == 1:
            self._assign_role(role, remaining_columns[0])

    def _find_column(self, names: Sequence[str], candidates: Sequence[str]) -> str | None:
        """Return the unassigned column in `candidates` that matches the earliest of the normalized `names`."""
        for name in names:
            for column in candidates:
                if self.unassigned.get(column) == name:
                    return column
        return None

    def _assign_role(self, role: ColumnRole, *columns: str | None) -> None:
        for column in columns:
            if column is not None and column not in self.by_role[role]:
                self.by_role[role].append(column)
                self.unassigned.pop(column, None)


def resolve_text_as_id(assignment: ColumnAssignment, sample_values: dict[str, list[str]]) -> ColumnAssignment:
    """If the options name the text column as the id, return an assignment in which that column has both roles."""
    options = assignment.options
    id_column = assignment.get_first_column(ColumnRole.ID)
    is_id_explicit = any(role == ColumnRole.ID for _, role in options.named_columns)
    if not id_column or not is_id_explicit or assignment.by_role[ColumnRole.TEXT]:
        return assignment

    other_roles: dict[str, ColumnRole] = {name: role for name, role in options.columns.items() if role != ColumnRole.ID}
    options_without_id = replace(options, id="", columns=other_roles)
    default_assignment = ColumnAssignment(assignment.header, options_without_id, assignment.tool_columns)
    default_text_columns = default_assignment.by_role[ColumnRole.TEXT]
    values = sample_values[id_column]
    # A column with a text-like name, such as “post”, may contain post ids.
    has_id_values = normalize_name(id_column) != "text" and all(
        re.fullmatch(r"[!-~]*[0-9][!-~]*", value) for value in values
    )
    has_sentences = any(len(value.split()) > 3 for value in values)
    if (id_column in default_text_columns and not has_id_values) or has_sentences:
        text_columns = default_text_columns if id_column in default_text_columns else [id_column]
        return ColumnAssignment(assignment.header, replace(options, text=tuple(text_columns)), assignment.tool_columns)
    return assignment


def match_columns(header: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """A pattern that is a column's name matches that column alone, even if it contains “[” or “*”."""
    globs = [pattern.lower() for pattern in patterns if pattern not in header]
    return [column for column in header if column in patterns or any(fnmatch(column.lower(), glob) for glob in globs)]


def _format_column_list(header: Sequence[str]) -> str:
    return Message("column_listing", "The columns are: $names.", names=", ".join(header[:30])[:500])


def _build_column_hint(option_name: str) -> Message:
    return Message("specify_column", "Name it with $option.", option=OptionName(option_name))
