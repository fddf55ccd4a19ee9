"""The `dissensus` command."""

import gc
import io
import os
import sys

from annotation.site.data_directory import get_data_directory

USAGE = """\
Dissensus: find out why annotators disagree, and what that does to a model.

  dissensus demo                          try a ready-made study in the browser
  dissensus serve                         start the web server and a worker
  dissensus import PROJECT FILE...        bring in texts and judgments
  dissensus agreement PROJECT             print kappa, alpha and AC1
  dissensus layer PROJECT NAME            add a layer, or set its rule or its label map
  dissensus export PROJECT --out FILE     write the judgments, the final labels or the soft labels
  dissensus experiment PROJECT RECIPE     train classifiers and score them per reason
  dissensus predict PROJECT NUMBER FILE   label a new file with an experiment's best model
  dissensus annotate PROJECT --model NAME let a language model label items by the guideline
  dissensus token PROJECT                 print a new read-only API token

  dissensus release PROJECT --out DIR     write a dataset to publish
  dissensus archive | unarchive           move a project to another installation
  dissensus erase | delete                erase items' texts, or delete a project

  dissensus worker                        start one more worker
  dissensus doctor                        check the database, broker, workers, GPU and disk
  dissensus backup | restore FILE         save or restore the whole installation
  dissensus upgrade                       bring the database up to this version
  dissensus changepassword USERNAME       set anyone's password

Add --help to a command for its options. Data lives in DISSENSUS_HOME (default: ~/.dissensus)."""


def main() -> None:
    # Imports and exports make millions of tuples and no cycles, so frequent garbage collection only costs time.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        print(USAGE)
        return
    if sys.platform == "win32":
        sys.exit("Dissensus does not run on Windows directly. Install it in WSL (`wsl --install`), or use Docker.")
    try:
        if sys.argv[1] == "demo":
            _set_demo_environment()
        get_data_directory()
    except OSError as error:
        sys.exit(f"Cannot use {error.filename} as the data directory: {error.strerror}. Set DISSENSUS_HOME to another.")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotation.site.settings")

    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line(["dissensus", *sys.argv[1:]])
        # `sys.stdout` is None if the process started with that descriptor closed.
        if sys.stdout:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout, or the flush at interpreter exit raises again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _set_demo_environment() -> None:
    """Isolate the demo, so that its accounts never reach a real installation's database or workers."""
    os.environ.update(DISSENSUS_HOME=str(get_data_directory() / "demo"), DISSENSUS_DEMO="1")
    os.environ.update(DATABASE_URL="", REDIS_URL="", DISSENSUS_BUCKET_URL="", DISSENSUS_URL="")
    for name in ("DATABASE_URL_FILE", "REDIS_URL_FILE", "DISSENSUS_BUCKET_URL_FILE"):
        os.environ.pop(name, None)


if __name__ == "__main__":
    main()
