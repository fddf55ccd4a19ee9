"""The measures, in execution order. To add one, write a generator of measurements and list it in `MEASURES`."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement
from benchmarks.measures import browser, commands, corpus, erasure, labeling, pages


class MeasureScope(Enum):
    ALL_TOOLS = auto()
    DISSENSUS_ONLY = auto()
    DISABLED = auto()


class Measure(NamedTuple):
    run: Callable[[InstallationManager], Iterator[Measurement]]
    # The tools to measure at --scale 1, and at a larger scale.
    default_scope: MeasureScope = MeasureScope.ALL_TOOLS
    scaled_scope: MeasureScope = MeasureScope.DISABLED


MEASURES = {
    "import": Measure(corpus.measure_import, scaled_scope=MeasureScope.ALL_TOOLS),
    "export": Measure(corpus.measure_export, scaled_scope=MeasureScope.ALL_TOOLS),
    "memory": Measure(corpus.measure_memory, scaled_scope=MeasureScope.ALL_TOOLS),
    # Potato takes minutes even at --scale 1.
    "agreement": Measure(corpus.measure_votes_agreement, scaled_scope=MeasureScope.DISSENSUS_ONLY),
    "idle": Measure(corpus.measure_idle_memory),
    "pilot": Measure(corpus.measure_pilot_agreement),
    "restart": Measure(corpus.measure_restart),
    "save": Measure(labeling.measure_save_latency, scaled_scope=MeasureScope.ALL_TOOLS),
    "crowd": Measure(labeling.measure_concurrent_saves),
    "leads": Measure(
        labeling.measure_saves_beside_leads,
        default_scope=MeasureScope.DISSENSUS_ONLY,
        scaled_scope=MeasureScope.DISSENSUS_ONLY,
    ),
    "erasure": Measure(
        erasure.measure_saves_during_erasure,
        default_scope=MeasureScope.DISSENSUS_ONLY,
        scaled_scope=MeasureScope.DISSENSUS_ONLY,
    ),
    "browser": Measure(browser.measure_keyboard_labeling),
    "slow-network": Measure(browser.measure_slow_network_labeling, default_scope=MeasureScope.DISSENSUS_ONLY),
    "pages": Measure(
        pages.measure_lead_pages, default_scope=MeasureScope.DISSENSUS_ONLY, scaled_scope=MeasureScope.DISSENSUS_ONLY
    ),
    "decide": Measure(pages.measure_adjudication, default_scope=MeasureScope.DISSENSUS_ONLY),
    "commands": Measure(commands.measure_commands, default_scope=MeasureScope.DISSENSUS_ONLY),
}
