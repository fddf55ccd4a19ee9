"""The options and the output of `agreement --models`."""

import json
from dataclasses import replace
from typing import Any

from django.core.management import CommandParser

from annotation.agreement.alternative_annotator import DEFAULT_EPSILON
from annotation.workflow.statistics import JudgmentSelection
from annotation.workflow.statistics.model_comparison import compare_models
from annotation.workflow.statistics.model_selection import select_models
from modeling.results.terminal_table import format_terminal_table
from taxonomy.errors import UserError


def add_model_options(parser: CommandParser) -> None:
    parser.add_argument(
        "--epsilon", metavar="E", type=float, help=f"the test's margin in a model's favour (default: {DEFAULT_EPSILON})"
    )
    parser.add_argument(
        "--assume-random", action="store_true", help="estimate label shares from imported rounds, as a random sample"
    )


def is_requested(options: dict[str, Any]) -> bool:
    if not options["models"] and (options["epsilon"] is not None or options["assume_random"]):
        raise UserError("--epsilon and --assume-random need --models.")
    return bool(options["models"])


def format_model_report(selection: JudgmentSelection, options: dict[str, Any]) -> str:
    model_selection = select_models(selection, has_named_round=bool(options["round"]))
    epsilon = DEFAULT_EPSILON if options["epsilon"] is None else options["epsilon"]
    document = compare_models(model_selection, epsilon=epsilon, assume_random=options["assume_random"])
    if options["json"]:
        return json.dumps({**model_selection.people.scope, **document}, indent=2)
    if not document["models"]:
        return (
            f"The layer {selection.layer.name} has no answers from a model. "
            "Import some with `import --by-model`, or name a file's models with `import --model NAME`."
        )
    # The tables import the experiments' statistics, which `agreement` otherwise does not need.
    from annotation.reports import model_tables

    report = model_tables.ModelReport(model_selection, document)
    table = model_tables.build_models_table(report)
    paragraphs = [table.scope_description, format_terminal_table(table.header, table.to_text_rows()), table.description]
    for model in document["models"]:
        paragraphs.append(f"{model['name']}: {model_tables.RESULT_TITLES[model['passes']]}. {model['verdict']}")
        if model["declined_items"]:
            paragraphs.append(f"Items left out because it gave no valid answer: {model['declined_items']:,}.")
        if model["decided_cases"]:
            paragraphs.append(f"Items left out because its guideline showed them: {model['decided_cases']:,}.")
        if shares := model["label_shares"]:
            table = model_tables.build_label_shares_table(replace(report, model_name=model["name"]))
            hint = " If you drew the imported items at random, add --assume-random."
            paragraphs.append(table.description + (hint if shares["can_assume_random"] else ""))
            if table.rows:
                paragraphs.append(format_terminal_table(table.header, table.to_text_rows()))
    return "\n\n".join(paragraphs)
