"""Text that the experiment pages display about a configuration, an estimate or a report."""

from django.template.defaultfilters import capfirst
from django.utils.formats import localize
from django.utils.html import format_html
from django.utils.safestring import SafeString

from annotation.models.layer import VOTES_LAYER
from annotation.workflow.experiments.estimates import ExperimentEstimate
from annotation.workflow.experiments.status import ExperimentStatus
from annotation.workflow.formatting import format_count
from modeling.config import TFIDF
from modeling.evaluation.schema import Report
from modeling.plan import ExperimentConfig
from modeling.recipes import RECIPES

_SEPARATOR = " · "
_MAX_LISTED_KEYS = 50


def describe_config(config: ExperimentConfig) -> SafeString:
    details = ", trained further" if config.earlier_model else ""
    if config.encoder != TFIDF:
        details += f" · {format_count(config.seeds, 'seed')} · {format_count(config.epochs, 'epoch')}"
    if config.keeps_seed_weights:
        details += " · seeds averaged"
    if config.layer != VOTES_LAYER:
        details += f" · on {config.layer}"
    return format_html("<code>{}</code>{}", config.encoder, details)


def describe_hyperparameters(config: ExperimentConfig) -> str:
    """Return an empty string for the TF-IDF baseline, which ignores them."""
    if config.encoder == TFIDF:
        return ""
    parts = [
        f"{capfirst(config.preset)} preset",
        config.optimiser,
        f"learning rate {_format_learning_rate(config.learning_rate)}",
        f"batches of {config.batch_size}",
        f"{config.max_tokens} tokens",
        f"{config.frozen_share:.0%} of the layers frozen",
    ]
    return _SEPARATOR.join(parts)


def describe_run_count(estimate: ExperimentEstimate) -> str:
    text = format_count(estimate.run_count, "run")
    if estimate.reused_run_count:
        text += f", {estimate.reused_run_count} of them reused"
    return text


def describe_devices(estimate: ExperimentEstimate) -> str:
    return "; ".join(f"{count} × {name}" if count > 1 else name for name, count in estimate.device_counts.items())


def describe_held_out_items(estimate: ExperimentEstimate) -> str:
    text = f"{estimate.dev_item_count:,} dev and {format_count(estimate.test_item_count, 'test item')}"
    fold_count = RECIPES[estimate.config.recipe].fold_count
    if fold_count:
        text += f", in each of {fold_count} folds"
    elif estimate.has_generated_split:
        text += ", in a seeded split, as the corpus has none"
    return f"{text}."


def describe_progress(status: ExperimentStatus) -> str:
    text = f"{status['finished_runs']} of {format_count(status['runs'], 'run')} finished"
    if status["reused_runs"]:
        text += f", {status['reused_runs']} of them reused"
    return text


def describe_score_range(report: Report | None) -> str:
    """Return the range of the settings' mean scores, such as "71.2 to 74.0% micro-F1"."""
    if not report:
        return ""
    if "scale_points" in report:
        distances = [setting["overall"]["wasserstein"]["mean"] for setting in report["settings"]]
        bounds = dict.fromkeys(f"{distance:.3f}" for distance in (min(distances), max(distances)))
        return f"{' to '.join(bounds)} Wasserstein"
    summaries = [setting["overall"]["micro_f1"] for setting in report["settings"]]
    scores = [summary["mean"] for summary in summaries if summary]
    if not scores:
        return ""
    if min(scores) == max(scores):
        return f"{scores[0]:.1%} micro-F1"
    return f"{100 * min(scores):.1f} to {max(scores):.1%} micro-F1"


def describe_versions(report: Report) -> str:
    return _SEPARATOR.join(f"{package} {version}" for package, version in report["versions"].items())


def describe_leaked_items(report: Report) -> str:
    """List the keys of the test items whose text is also in the training split."""
    keys = report["test_items_in_training"]
    text = ", ".join(keys[:_MAX_LISTED_KEYS])
    if len(keys) > _MAX_LISTED_KEYS:
        text += " and more, listed in the JSON report"
    return text


def _format_learning_rate(learning_rate: float | None) -> str:
    if not learning_rate:
        return "by the preset"
    # Unlike `str`, this does not use exponent notation.
    return str(localize(learning_rate))
