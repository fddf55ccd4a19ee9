"""Run the checks of a table's layout in order, on a sample of its rows."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from annotation.formats.columns import ColumnAssignment
from annotation.formats.detection.judgment_triples import check_judgment_triples
from annotation.formats.detection.missing_roles import check_missing_roles
from annotation.formats.detection.paired_columns import infer_paired_annotators
from annotation.formats.detection.repeated_rows import RepeatedRowCheck, infer_judgment_keys, may_name_annotators
from annotation.formats.detection.sample import SampleRecord, TableSample
from annotation.formats.detection.vote_layouts import VoteLayoutCheck
from annotation.formats.options import ColumnRole
from annotation.formats.spool import Spool

# Reading ahead for rows that repeat an item stops at whichever limit is reached first.
MAX_LOOKAHEAD_ROWS = 200_000
MAX_LOOKAHEAD_REPEATS = 500


class LayoutCheck:
    """`assignment` includes the roles that the data implies, and `records` yields all rows of the table."""

    def __init__(
        self, assignment: ColumnAssignment, first_records: Sequence[SampleRecord], later_records: Iterator[SampleRecord]
    ) -> None:
        self.sample = TableSample(assignment.header, first_records)
        self.assignment = assignment
        self.repeated_row_check = RepeatedRowCheck(assignment, first_records)
        # Another tool's export has a known layout.
        self.is_enabled = assignment.options.reads_answers and not assignment.tool_columns and bool(first_records)
        if self.is_enabled:
            later_records = self._read_ahead(later_records)
            self.assignment = infer_paired_annotators(self.sample, infer_judgment_keys(self.sample, assignment))
            self.repeated_row_check = RepeatedRowCheck(self.assignment, first_records)
            later_records = self.repeated_row_check.observe_records(later_records)
        self.records = chain(first_records, later_records)

    def check_first_records(self) -> None:
        """Raise `UserError` if the table would be misread. Call it before consuming `records`."""
        if self.is_enabled:
            check_judgment_triples(self.sample, self.assignment)
            self.repeated_row_check.check_sample(self.sample)
            VoteLayoutCheck(self.sample, self.assignment).check_table()
            check_missing_roles(self.sample, self.assignment)

    def check_later_records(self) -> None:
        """Raise `UserError` if the table was misread. Call it after consuming `records`."""
        if self.repeated_row_check.later_records:
            self.repeated_row_check.check_sample(self.repeated_row_check.build_sample())

    def _read_ahead(self, records: Iterator[SampleRecord]) -> Iterator[SampleRecord]:
        """Extend `sample` if a column such as “user_id” may name annotators or authors. Return all of `records`."""
        profiles = self.sample.get_profiles(list(self.assignment.unassigned))
        if self.assignment.by_role[ColumnRole.ANNOTATOR] or not any(map(may_name_annotators, profiles)):
            return records
        spool: Spool[SampleRecord] = Spool(batch_size=100)
        for record in islice(self.repeated_row_check.observe_records(records), MAX_LOOKAHEAD_ROWS):
            spool.append(record)
            if len(self.repeated_row_check.later_records) >= MAX_LOOKAHEAD_REPEATS:
                break
        self.sample = self.repeated_row_check.build_sample()
        return chain(spool, records)
