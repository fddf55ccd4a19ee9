"""Runs in crowd-kit's virtual environment: reads votes from stdin, and prints each method's time and labels."""

import json
import statistics
import sys
import time
import warnings

import pandas
from crowdkit.aggregation import MACE, DawidSkene

warnings.simplefilter("ignore")
votes = pandas.DataFrame(json.load(sys.stdin), columns=["task", "worker", "label"])
# crowd-kit's MACE misaligns annotators and labels unless they first appear in sorted order.
votes["worker"] = pandas.factorize(votes["worker"])[0]
votes["label"], labels = pandas.factorize(votes["label"])
results = {}
for name, model_class, repeat_count in (("dawid_skene", DawidSkene, 5), ("mace", MACE, 1)):
    durations = []
    for _ in range(repeat_count):
        model = model_class()
        start_time = time.perf_counter()
        predictions = model.fit_predict(votes)
        durations.append(time.perf_counter() - start_time)
    results[name] = {
        "seconds": statistics.median(durations),
        "labels": labels[predictions.sort_index()].tolist(),
        "iterations": len(getattr(model, "loss_history_", ())),
    }
print(json.dumps(results))
