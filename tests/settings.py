"""The product's settings, on a temporary data directory."""

import os
from tempfile import TemporaryDirectory

_home = TemporaryDirectory(prefix="dissensus-tests-")
os.environ["DISSENSUS_HOME"] = _home.name
# No test may reach a developer's own language model.
for _name in [name for name in os.environ if name.startswith("DISSENSUS_LLM_")]:
    del os.environ[_name]

from annotation.site.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True

# PostgreSQL returns unordered rows in any order, and SQLite usually as stored. Reversing exposes missing ordering.
_options = DATABASES["default"]["OPTIONS"]  # noqa: F405
if "init_command" in _options:
    _options["init_command"] += "; PRAGMA reverse_unordered_selects=ON"
    # pytest-django knows only Django's own SQLite engine, and would give each of its processes a file name.
    DATABASES["default"]["TEST"] = {"NAME": ":memory:"}  # noqa: F405
