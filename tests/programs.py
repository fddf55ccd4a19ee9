import os
import shutil
from pathlib import Path

import pytest


def find_program(*names):
    """Return the path of the first installed program in `names`, or skip the test."""
    # Debian keeps PostgreSQL's programs off the PATH.
    directories = [os.environ["PATH"], "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])]
    for name in names:
        if path := shutil.which(name, path=os.pathsep.join(directories)):
            return path
    pytest.skip(f"{names[0]} is not installed.")
