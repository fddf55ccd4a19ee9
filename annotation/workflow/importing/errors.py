"""Collecting all errors of an import, so that the user can fix them in one pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from annotation.formats.corpus import FileProblem
from annotation.formats.limits import MAX_PROBLEMS
from annotation.workflow.formatting import format_count
from taxonomy.errors import Message, OptionName, join_messages

# Limits of the abbreviated error list.
MAX_GROUPS_LISTED = 5
MAX_LOCATIONS_LISTED = 3


@dataclass
class ImportErrorGroup:
    """All occurrences of one message in one file."""

    file_name: str
    message: str
    # Capped, so it may be shorter than `occurrence_count`. Empty for an error that applies to the entire file.
    locations: list[str] = field(default_factory=list)
    occurrence_count: int = 0
    # The column of the first occurrence, if it is known.
    column: str = ""

    def format_locations(self, limit: int = MAX_PROBLEMS) -> str:
        locations = self.locations[:limit]
        if locations and self.column:
            locations[0] += f" (column “{self.column[:60]}”)"
        text = ", ".join(locations)
        if 0 < len(locations) < self.occurrence_count:
            text += f" and {self.occurrence_count - len(locations):,} more"
        return text

    def build_message(self, max_locations: int, other_file_count: int) -> str:
        """Return the file, the cause and then the locations."""
        message = FileProblem(self.file_name, "", self.message).build_message()
        sentences: list[str] = [message]
        if self.locations:
            sentences.append(f"At {self.format_locations(max_locations)}.")
        if other_file_count:
            sentences.append(f"The same goes for {format_count(other_file_count, 'other file')}.")
        return join_messages(" ", *sentences)


class ImportErrorCollector:
    """Groups errors by file and message. It is truthy if it has any."""

    def __init__(self, file_problems: Iterable[FileProblem]) -> None:
        self.error_groups: dict[tuple[str, str], ImportErrorGroup] = {}
        self.error_count = 0
        self.location_count = 0
        for problem in file_problems:
            self.add_error(*problem)

    def __bool__(self) -> bool:
        return bool(self.error_count)

    def add_error(self, file_name: str, location: str, message: str, column: str = "") -> None:
        group = self.error_groups.get((file_name, message))
        if group is None:
            # An error without a location is exempt from the limit, because it may explain all the others.
            if location and len(self.error_groups) >= MAX_PROBLEMS:
                self.error_count += 1
                return
            group = ImportErrorGroup(file_name, message, column=column)
            self.error_groups[file_name, message] = group
        if group.locations and group.locations[-1] == location:
            return
        self.error_count += 1
        group.occurrence_count += 1
        if location and (self.location_count < MAX_PROBLEMS or not group.locations):
            group.locations.append(location)
            self.location_count += 1

    def add_general_error(self, message: str) -> None:
        """Add an error that belongs to no single file."""
        self.add_error("", "", message)

    def list_groups(self) -> list[ImportErrorGroup]:
        """Return the groups, those without locations first."""
        return sorted(self.error_groups.values(), key=lambda group: bool(group.locations))

    def format_errors(self, show_all: bool) -> str:
        # Each entry becomes one line. The abbreviated list has a message once, however many files it concerns.
        groups_by_key: dict[tuple[str, str], list[ImportErrorGroup]] = {}
        for group in self.list_groups():
            groups_by_key.setdefault((group.file_name if show_all else "", group.message), []).append(group)
        entries = list(groups_by_key.values())[: None if show_all else MAX_GROUPS_LISTED]
        max_locations = MAX_PROBLEMS if show_all else MAX_LOCATIONS_LISTED
        lines = [groups[0].build_message(max_locations, len(groups) - 1) for groups in entries]
        unlisted_count = self.error_count - sum(group.occurrence_count for groups in entries for group in groups)
        if unlisted_count:
            remainder = f"And {unlisted_count:,} more."
            if not show_all:
                remainder = Message(
                    "more_problems",
                    "$remainder Add $dry_run to list them.",
                    remainder=remainder,
                    dry_run=OptionName("dry_run"),
                )
            lines.append(remainder)
        return join_messages("\n", *lines)


def format_truncated_list(names: Sequence[str], limit: int = 30) -> str:
    """Join the first `limit` names with commas, and append an ellipsis if there are more."""
    text = ", ".join(names[:limit])
    return f"{text}, …" if len(names) > limit else text
