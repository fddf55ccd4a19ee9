import json
from typing import Any

from django.core.management import CommandParser

from annotation.agreement.descriptions import STATISTIC_DESCRIPTIONS
from annotation.agreement.intervals import Estimate
from annotation.agreement.pairs import get_pair_kappa
from annotation.db.transactions import open_read_transaction
from annotation.management import model_output
from annotation.management.base import DissensusCommand
from annotation.management.group_output import format_group_comparison
from annotation.management.retest_output import format_retest
from annotation.workflow import statistics
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.project_setup import find_layer, find_project
from annotation.workflow.statistics.selection import format_label_map
from modeling.results.terminal_table import format_terminal_table

MAX_PRINTED_PAIRS = 15


class Command(DissensusCommand):
    help = "Print how far the annotators agree."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        self.add_layer_argument(parser)
        parser.add_argument("--round", metavar="NAME", default="", help="one round, instead of the layer's default")
        parser.add_argument("--level", choices=statistics.SCHEME_LEVELS, default="subtype")
        analyses = parser.add_mutually_exclusive_group()
        analyses.add_argument("--retest", nargs=2, metavar="ROUND", help="compare each person's answers in two rounds")
        analyses.add_argument("--by", metavar="DIMENSION", help="compare groups: annotator.FIELD, or group")
        analyses.add_argument("--models", action="store_true", help="test each model annotator against the people")
        model_output.add_model_options(parser)
        parser.add_argument("--json", action="store_true", help="print the document that the API returns")

    # With one snapshot, an import that starts meanwhile is not read.
    @open_read_transaction()
    def handle(self, **options: Any) -> None:
        layer = find_layer(find_project(options["project"]), options["layer"])
        selection = statistics.select_judgments(layer=layer, round_name=options["round"], level=options["level"])
        if model_output.is_requested(options):
            self.stdout.write(model_output.format_model_report(selection, options))
            return
        if options["retest"]:
            self.stdout.write(format_retest(selection, options["retest"], as_json=options["json"]))
            return
        if options["by"]:
            self.stdout.write(format_group_comparison(selection, options["by"], as_json=options["json"]))
            return
        document = selection.agreement_document
        if options["json"]:
            self.stdout.write(json.dumps(document, indent=2))
        else:
            self._print_summary(document)

    def _print_summary(self, document: statistics.AgreementDocument) -> None:
        counts = [
            format_count(document["items"], "item"),
            format_count(document["annotators"], "annotator"),
            format_count(document["judgments"], "judgment"),
        ]
        if document["anonymous_judgments"] and not document["annotators"]:
            counts[1:] = [format_count(document["judgments"], "anonymous vote")]
        rounds = ", ".join(document["rounds"]) or "none"
        source_note = " Model-labelled." if document["by_model"] else ""
        self.stdout.write(f"Layer {document['layer']}, rounds: {rounds}. {', '.join(counts)}.{source_note}")
        if "anonymous_note" in document:
            self.stdout.write(document["anonymous_note"])
        if "label_map" in document:
            self.stdout.write(format_label_map(document["label_map"]))
        for exclusion in document["excluded"]:
            self.stdout.write(f"Excluded: {exclusion['annotator']} ({exclusion['reason']}).")
        if document["observed_agreement"] is not None:
            levels = ", ".join(f"{level} {item_count:,}" for level, item_count in document["levels"].items())
            self.stdout.write(f"Observed agreement {document['observed_agreement']:.1%}. Items by level: {levels}.")
        rows = [
            [STATISTIC_DESCRIPTIONS[name][0], *_format_estimate_cells(estimate)]
            for name, estimate in document["coefficients"].items()
        ]
        pairs = document["pairs"][:MAX_PRINTED_PAIRS]
        for pair in pairs:
            title = "Quadratic kappa" if "quadratic_kappa" in pair else "Cohen’s kappa"
            rows.append([f"{title}, {pair['a']} and {pair['b']}", *_format_estimate_cells(get_pair_kappa(pair))])
        self.stdout.write(format_terminal_table(["Coefficient", "Value", "95% interval", "Items"], rows) + "\n\n")
        if len(pairs) < document["pairs_total"]:
            self.stdout.write(f"Of {document['pairs_total']:,} pairs, these {len(pairs)} share the most items.")


def _format_estimate_cells(estimate: Estimate) -> list[str]:
    if estimate["ci95"] is None:
        return ["undefined", estimate["reason"], f"{estimate['n']:,}"]
    return [f"{estimate['value']:.3f}", "{:.3f} to {:.3f}".format(*estimate["ci95"]), f"{estimate['n']:,}"]
