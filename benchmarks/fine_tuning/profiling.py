"""Runs `python -m modeling` with the given arguments under torch's profiler.

The last line of standard error has the seconds spent in matrix products, and the seconds in all, as a JSON array.
"""

import json
import sys
import time

from modeling.environment import configure_environment

MATRIX_PRODUCT_OPERATORS = {"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"}


def main() -> None:
    start_time = time.perf_counter()
    configure_environment()
    # Imported here, so that the imports are timed and torch reads the environment.
    import torch

    import modeling.__main__

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        if modeling.__main__.main():
            raise SystemExit("The profiled command failed.")
        total_seconds = time.perf_counter() - start_time
    operators = [operator for operator in profiler.key_averages() if operator.key in MATRIX_PRODUCT_OPERATORS]
    # On standard error, because the `run` command takes exclusive use of standard output.
    product_seconds = sum(operator.self_cpu_time_total for operator in operators) / 1e6
    print(json.dumps([product_seconds, total_seconds]), file=sys.stderr)


if __name__ == "__main__":
    main()
