"""Compiling LaTeX downloads as an author would."""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest


def compile_latex_tables(tables):
    """Compile `tables`, a list of bytes, with pdfLaTeX and only the packages that their comments name."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH.")
    assert tables
    body = b"\\clearpage\n".join(tables)
    preamble = b"".join(sorted(set(re.findall(rb"^% Needs (\\usepackage\{.*?\})", body, re.MULTILINE))))
    with TemporaryDirectory() as directory:
        path = Path(directory, "paper.tex")
        path.write_bytes(b"\\documentclass{article}%b\\begin{document}\n%b\\end{document}\n" % (preamble, body))
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", path.name]
        result = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]
