from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.models import Layer
from annotation.workflow.formatting import format_count
from annotation.workflow.projects import layers
from annotation.workflow.projects.project_setup import build_slug, find_project
from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from taxonomy.label_maps import describe_label_map


class Command(DissensusCommand):
    help = "Add a layer, or change its rule or its label map. With no option, print them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--scheme", metavar="NAME|FILE", help="a built-in or YAML guideline; a new layer needs one")
        parser.add_argument(
            "--rule", choices=list(map(str, layers.DecisionRule)), help="what gives an item its final label"
        )
        map_options = parser.add_mutually_exclusive_group()
        map_options.add_argument(
            "--map",
            action="append",
            metavar="LABEL,LABEL=GROUP",
            help="count these labels as one; repeat it for each group. It replaces the layer's map",
        )
        map_options.add_argument("--no-map", action="store_true", help="count each label as itself again")

    def run_from_argv(self, argv: list[str]) -> None:
        # argparse would take a value that starts with a negative rating, such as "-5,-4=low", for an option.
        arguments: list[str] = []
        for argument in argv:
            if arguments[-1:] == ["--map"] and not argument.startswith("--"):
                arguments[-1] = f"--map={argument}"
            else:
                arguments.append(argument)
        super().run_from_argv(arguments)

    def handle(self, **options: Any) -> None:
        project = find_project(options["project"])
        guideline = loaders.load_guideline(options["scheme"]) if options["scheme"] else None
        layer = project.layers.filter(name=build_slug(options["name"], "layer")).first()
        if layer:
            label_map = _parse_map_options(options, guideline or layer.guideline)
            layers.update_layer(layer=layer, guideline=guideline, rule=options["rule"], label_map=label_map)
        elif guideline:
            label_map = _parse_map_options(options, guideline)
            layer = layers.add_layer(
                project=project, name=options["name"], guideline=guideline, rule=options["rule"], label_map=label_map
            )
        else:
            layer_names = ", ".join(project.layers.values_list("name", flat=True))
            raise UserError(
                f"The project has no layer “{options['name']}”. Its layers are: {layer_names}."
                " To add one, give its guideline with --scheme."
            )
        self._print_layer(layer)

    def _print_layer(self, layer: Layer) -> None:
        guideline = layer.guideline
        labels = format_count(len(guideline.active_labels), "label")
        self.stdout.write(f"Layer {layer.name}: {guideline.shape}, {labels}, guideline version {layer.version.number}.")
        self.stdout.write(f"Rule: {layers.get_decision_rule(layer)}.")
        self.stdout.write(f"Label map: {describe_label_map(guideline, layer.label_map) or 'none'}.")
        unresolved_count = layer.outcomes.filter(final="").count()
        final_labels = format_count(layer.outcomes.count() - unresolved_count, "final label")
        self.stdout.write(f"{final_labels}, {format_count(unresolved_count, 'unresolved item')}.")


def _parse_map_options(options: dict[str, Any], guideline: Guideline) -> dict[str, list[str]] | None:
    """Return None if neither --map nor --no-map is given."""
    if not options["map"]:
        return {} if options["no_map"] else None
    label_map: dict[str, list[str]] = {}
    for value in options["map"]:
        labels, _, group = value.rpartition("=")
        if not labels.strip():
            raise UserError(f"--map takes LABEL,LABEL=GROUP, such as 1,2=low, got “{value}”.")
        # A label's own name may contain a comma.
        spellings = [labels] if guideline.match_label(labels) else labels.split(",")
        label_map.setdefault(group, []).extend(spelling.strip() for spelling in spellings)
    return label_map
