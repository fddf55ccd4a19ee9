"""The structure of a report. The keys are public: they are stored, and returned by the API and by `--json`."""

from typing import Any, NotRequired, TypedDict

# Format 1 has no "format" key and no "soft_items" counts, and excludes tied items from the soft scores.
REPORT_FORMAT = 2

# Scores by their names in `metrics.METRICS` and `SCALE_METRICS`. Hard ones are absent if no item has a final label.
MetricValues = dict[str, float]


class ScoreSummary(TypedDict):
    """One metric over the seeds."""

    mean: float
    std: float
    by_seed: NotRequired[list[float]]
    # The interval over items, not over seeds.
    ci95: NotRequired[list[float]]


class ScaleScores(TypedDict, total=False):
    """Present only on a scale, and only for a slice that has items."""

    wasserstein: ScoreSummary
    absolute_error: ScoreSummary


class F1Scores(ScaleScores):
    # The number of items with a final label. If it is 0, `micro_f1` is None.
    items: int
    micro_f1: ScoreSummary | None


class LevelScores(F1Scores):
    soft_items: NotRequired[int]


class SliceScores(F1Scores):
    macro_f1: ScoreSummary | None
    cross_entropy: ScoreSummary
    js_divergence: ScoreSummary
    manhattan: ScoreSummary
    calibration_error: ScoreSummary
    soft_items: int
    by_class: dict[str, F1Scores]


class OverallScores(SliceScores):
    # For each confidence bin: its size, mean confidence, and mean share of agreeing votes.
    reliability: list[list[float]]


class CategoryScores(SliceScores):
    levels: dict[str, LevelScores]
    name: str


class SubtypeScores(CategoryScores):
    category: str
    category_name: str


class TestSplitScores(TypedDict):
    overall: OverallScores
    seeds_averaged: MetricValues
    subtypes: dict[str, SubtypeScores]
    categories: dict[str, CategoryScores]
    levels: dict[str, SliceScores]
    reason_counts: dict[str, SliceScores]


class DevSplitScores(TypedDict):
    dev_micro_f1: ScoreSummary | None
    dev_cross_entropy: ScoreSummary | None
    dev_seeds_averaged: MetricValues | None
    dev_wasserstein: NotRequired[ScoreSummary]
    dev_absolute_error: NotRequired[ScoreSummary]


class SettingScores(DevSplitScores, TestSplitScores):
    name: str
    train_items: int
    seeds: int


class SettingComparison(TypedDict):
    slice: str
    a: str
    b: str
    # A key of `significance.UNTESTED_REASONS`, or None if the pair was tested.
    untested: str | None
    better: str | None
    p: NotRequired[float]
    epsilon_a: NotRequired[float]
    epsilon_b: NotRequired[float]


class Significance(TypedDict):
    tau: float
    alpha: float
    comparisons: int
    pairs: list[SettingComparison]


class NamedKey(TypedDict):
    key: str
    name: str


class Baselines(TypedDict):
    # Metric values, and the key of the most frequent label as "label".
    majority: dict[str, Any]
    training_prior: MetricValues


class Correlation(TypedDict):
    r: float
    p: float


class DataMapGroup(TypedDict):
    """The mean coordinates of a group of training items. They are None for an empty group."""

    items: int
    confidence: float | None
    variability: float | None
    correctness: float | None


class DataMapRegion(DataMapGroup):
    levels: dict[str, int]


class DataMapSubtype(DataMapGroup):
    name: str
    category: str
    p: float | None
    correlation: Correlation | None


class LevelComparison(TypedDict):
    a: str
    b: str
    p: float | None


class VoteConfidence(TypedDict):
    votes: int
    confidence: float | None


class TruthComparison(TypedDict):
    items: int
    single_truth: float | None
    final_votes: VoteConfidence
    minority_votes: VoteConfidence
    p: float | None
    several_labels_learnt: float | None


class DataMapFindings(TypedDict):
    items: int
    variability_cut: float
    # For a sample of the items: variability, confidence and agreement level.
    points: list[list[Any]]
    regions: dict[str, DataMapRegion]
    levels: dict[str, DataMapGroup]
    level_tests: list[LevelComparison]
    correlation: Correlation | None
    subtypes: dict[str, DataMapSubtype]
    truths: dict[str, TruthComparison] | None


class RankingComparison(TypedDict):
    disputed: int
    # The size of the smaller class: the disputed items or the others.
    fewer: int
    auc: dict[str, ScoreSummary]
    seeds_averaged: dict[str, float]
    gain_ci95: list[float]


class DisputeFindings(TypedDict):
    items: int
    unvoted: int
    # None where the test items are all of one class.
    kinds: dict[str, RankingComparison | None]


class VoteScores(TypedDict):
    accuracy: ScoreSummary
    mean_over_annotators: ScoreSummary
    minority_accuracy: ScoreSummary | None
    cross_entropy: ScoreSummary
    by_annotator: dict[str, float]
    # Only on a scale.
    absolute_error: NotRequired[ScoreSummary]
    # Only annotator-aware models have these item-level scores.
    told_who_voted: NotRequired[dict[str, ScoreSummary]]
    told_and_averaged: NotRequired[MetricValues]


class PerspectiveFindings(TypedDict):
    votes: int
    minority_votes: int
    votes_of_unseen_annotators: int
    annotators: dict[str, int]
    settings: dict[str, VoteScores]
    baseline: VoteScores | None


class GroupVoteScores(TypedDict):
    accuracy: ScoreSummary
    cross_entropy: ScoreSummary
    # Only on a scale. The signed error is the expected rating minus the vote.
    absolute_error: NotRequired[ScoreSummary]
    signed_error: NotRequired[ScoreSummary]


class GroupScores(TypedDict):
    # "group" or "annotator.FIELD".
    by: str
    name: str
    # These two count the test split.
    annotators: int
    votes: int
    settings: dict[str, GroupVoteScores]


class SubtypeEstimate(TypedDict):
    labelled: int
    precision: float | None
    suggested: int
    # The number of the estimated items that have the subtype, and its 95% interval. None if there is no estimate.
    estimated: float | None
    estimated_ci95: NotRequired[list[float]]
    people_only: NotRequired[float]
    people_only_ci95: NotRequired[list[float]]
    # Only where answers are sets.
    recall: NotRequired[ScoreSummary]
    f1: NotRequired[ScoreSummary]


class SuggestionFindings(TypedDict):
    unlabelled: int
    # The unlabelled items that the random sample represents.
    estimated_items: NotRequired[int]
    labels_saved: NotRequired[int]
    # What the estimate rests on, or why there is none.
    sample_note: NotRequired[str]
    subtypes: dict[str, SubtypeEstimate]
    gain_ci95: dict[str, list[float]]


class LabelSlipCounts(TypedDict):
    agreed: int
    # None if the model is too inaccurate on the label to check it.
    slips: int | None


class SlipFindings(TypedDict):
    found: int
    labels: dict[str, LabelSlipCounts]


class Report(TypedDict):
    format: NotRequired[int]
    recipe: str
    settings: list[SettingScores]
    is_cross_validated: bool
    labels: list[NamedKey]
    has_sets: bool
    has_reason_sets: bool
    categories: list[NamedKey]
    baselines: Baselines
    significance: Significance
    soft_significance: Significance
    device: str
    # Library versions.
    versions: dict[str, str]
    reasons_by_model: int
    test_items_in_training: list[str]
    notes: list[str]
    conclusions: list[str]

    # Only on a scale. The number of points is the divisor of `absolute_error`.
    scale_points: NotRequired[int]
    wasserstein_significance: NotRequired[Significance]
    # Only if annotators have groups or attributes. `group_sizes` counts the voters of every split, by dimension.
    groups: NotRequired[list[GroupScores]]
    group_sizes: NotRequired[dict[str, dict[str, int]]]

    # Each of these belongs to one recipe.
    data_map: NotRequired[DataMapFindings]
    disputes: NotRequired[DisputeFindings]
    perspectives: NotRequired[PerspectiveFindings]
    suggestions: NotRequired[SuggestionFindings]
    slips: NotRequired[SlipFindings]

    # An experiment adds these to the result of `build_report`.
    encoder: NotRequired[str]
    data_hash: NotRequired[str]
    choices: NotRequired[dict[str, Any]]
    excluded_annotators: NotRequired[list[str]]


def get_summary(scores: F1Scores | DevSplitScores, metric: str) -> ScoreSummary:
    """Return the entry `metric` of `scores`, where the caller has established that it is not None."""
    summary: ScoreSummary = scores[metric]  # type: ignore[literal-required]
    return summary
