"""The tables of a report. A table with no rows is hidden.

To add one, write a function and list it in TABLES and in a recipe's `result_names`.
"""

from collections.abc import Callable

from modeling.evaluation.schema import Report
from modeling.results.table import Table
from modeling.results.tables import data_map, feedback, groups, perspectives, scores

TABLES: dict[str, Callable[[Report], Table]] = {
    "subtypes": scores.build_subtypes_table,
    "disputes": scores.build_disputes_table,
    "levels": scores.build_levels_table,
    "comparison": scores.build_comparison_table,
    "metrics": scores.build_metrics_table,
    "averaged": scores.build_seed_average_table,
    "own-votes": perspectives.build_own_votes_table,
    "told-who-voted": perspectives.build_known_voters_table,
    "annotators": perspectives.build_annotators_table,
    "groups": groups.build_groups_table,
    "regions": data_map.build_regions_table,
    "confidence-by-level": data_map.build_confidence_by_level_table,
    "confidence-by-reason": data_map.build_confidence_by_reason_table,
    "truths": data_map.build_truths_table,
    "dispute-scores": feedback.build_dispute_scores_table,
    "estimate": feedback.build_reason_estimate_table,
    "slips": feedback.build_slips_table,
}
