import string

import pytest

from modeling.results.latex import build_latex_table, escape_latex
from tests.latex import compile_latex_tables


@pytest.mark.parametrize(("row_count", "environments"), [(40, ["table", "tabular"]), (41, ["longtable"])])
def test_latex_table_uses_longtable_above_40_rows(row_count, environments):
    rows = [[str(index)] for index in range(row_count)]
    lines = build_latex_table("l", ["Item"], rows, "Caption").decode().splitlines()
    assert [line.split("{")[1].rstrip("}") for line in lines if line.startswith("\\begin")] == environments
    assert [line for line in lines if line[0].isdigit()] == [rf"{index} \\" for index in range(row_count)]


@pytest.mark.parametrize("row_count", [1, 41])
def test_ascii_punctuation_accents_and_mathematical_signs_compile(row_count):
    text = string.punctuation + " é ß ł “a” ‘b’ – — … − ± × · → ≤ ≥ ≈ ≠ α κ ε ρ τ ω Δ"
    compile_latex_tables([build_latex_table("l", [text], [[escape_latex(text)]] * row_count, text)])


def test_table_in_another_script_names_the_engine_that_it_needs():
    assert b"XeLaTeX" in build_latex_table("l", ["Item"], [["冒犯"]], "Caption")
    assert b"XeLaTeX" not in build_latex_table("l", ["Item"], [["café – “x”"]], "Caption")
