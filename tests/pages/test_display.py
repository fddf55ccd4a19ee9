import pytest

from annotation.templatetags.display import fix_minus_signs, format_coefficient
from modeling.results.table import ScoreCell


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-0.120", "−0.120"),
        ("r = -0.12 (-0.30 to -0.01)", "r = −0.12 (−0.30 to −0.01)"),
        ("Micro-F1 of gpt-4.1 on the label -5", "Micro-F1 of gpt-4.1 on the label -5"),
    ],
)
def test_minus_sign_replaces_hyphen_only_in_negative_decimals(text, expected):
    assert fix_minus_signs(text) == expected


@pytest.mark.parametrize(("value", "expected"), [(-0.25, "−0.250"), (-0.0001, "0.000")])
def test_scores_and_coefficients_use_the_same_format(value, expected):
    assert fix_minus_signs(ScoreCell(value, is_percent=False).mean_text) == format_coefficient(value) == expected


def test_latex_output_keeps_ascii_minus():
    assert ScoreCell(-0.25, ci95=(-0.3, 0.1)).to_latex() == r"$-25.00$ {\scriptsize [-30.0, 10.0]}"
