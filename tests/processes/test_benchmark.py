import subprocess
import sys
from pathlib import Path


def test_benchmark_drives_the_api_and_the_pages(corpora):
    """The benchmark exits with a nonzero status on an incorrect result. Durations are not asserted."""
    command = [sys.executable, "-m", "benchmarks", "--items", "250", "--only", "pilot,save,decide"]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr
    for row_name in ("Agreement on the pilot", "Save and next", "Decide a conflict"):
        assert row_name in process.stdout
