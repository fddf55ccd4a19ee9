"""Recommends a training method. The dev split selects a candidate, and the test split must confirm it."""

from modeling.evaluation.context import Evaluation
from modeling.evaluation.schema import Report, SettingScores, get_summary
from modeling.evaluation.significance import (
    MIN_ITEM_COUNT,
    MIN_SEED_COUNT,
    UNTESTED_REASONS,
    SliceSamples,
    compare_settings,
)

MAJORITY_VOTE_SETTING = "Majority vote"
_METRIC_NAMES = {
    "micro_f1": "micro-F1",
    "cross_entropy": "cross-entropy",
    "wasserstein": "Wasserstein distance",
    "absolute_error": "absolute error",
}


def add_findings(evaluation: Evaluation, report: Report) -> None:
    report["conclusions"] += _build_advice(report)


def _build_advice(report: Report) -> list[str]:
    settings = {setting["name"]: setting for setting in report["settings"]}
    if MAJORITY_VOTE_SETTING not in settings or len(settings) < 2:
        return [f"There is no advice, as that takes “{MAJORITY_VOTE_SETTING}” and another setting to compare."]
    baseline = settings[MAJORITY_VOTE_SETTING]
    if not baseline["dev_micro_f1"]:
        return ["There is no advice, as the corpus has no labelled dev items to choose a setting on."]
    is_scale = "scale_points" in report
    advice = [
        _recommend_setting("For probabilities", settings, "wasserstein" if is_scale else "cross_entropy"),
        _recommend_setting("For labels", settings, "absolute_error" if is_scale else "micro_f1"),
    ]
    if not report["soft_significance"]["comparisons"] and baseline["overall"]["soft_items"] >= MIN_ITEM_COUNT:
        advice.append(f"To test the differences, fine-tune a transformer with {MIN_SEED_COUNT} seeds.")
    return advice


def _recommend_setting(purpose: str, settings: dict[str, SettingScores], metric: str) -> str:
    baseline_scores = settings[MAJORITY_VOTE_SETTING]["overall"]
    title = _METRIC_NAMES[metric]
    if metric == "micro_f1":
        sign = 1
        format_spec = ".1%"
        item_count = baseline_scores["items"]
    else:
        sign = -1
        format_spec = ".3f"
        item_count = baseline_scores["soft_items"]
    best = max(settings, key=lambda name: sign * get_summary(settings[name], f"dev_{metric}")["mean"])
    if best == MAJORITY_VOTE_SETTING:
        return f"{purpose}, keep to the majority vote: no other way has a better {title} on dev."

    summaries = {name: get_summary(settings[name]["overall"], metric) for name in (best, MAJORITY_VOTE_SETTING)}
    evidence = (
        f"is the best on dev, and its test {title} is {summaries[best]['mean']:{format_spec}} "
        f"against the majority vote’s {summaries[MAJORITY_VOTE_SETTING]['mean']:{format_spec}}"
    )
    scores = {name: [sign * score for score in summary["by_seed"]] for name, summary in summaries.items()}
    # Seed noise is correlated between dev and test, so correct for every setting that dev could have selected.
    [pair] = compare_settings({"overall": SliceSamples(item_count, scores)}, comparisons=len(settings) - 1)["pairs"]
    if pair["untested"]:
        return f"{purpose}, there is no advice, since {UNTESTED_REASONS[pair['untested']]}. “{best}” {evidence}."
    if not pair["better"]:
        return f"{purpose}, the differences are noise. “{best}” {evidence}, which is no significant gain."
    if pair["better"] == MAJORITY_VOTE_SETTING:
        return f"{purpose}, keep to the majority vote. “{best}” {evidence}, which is significantly worse."
    return f"{purpose}, train with “{best}”. It {evidence}, a significant gain."
