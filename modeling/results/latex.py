"""Writes LaTeX tables."""

import re
from collections.abc import Iterable, Sequence

# A LaTeX float cannot break across pages, so a table with more rows uses longtable.
MAX_ROWS_PER_PAGE = 40
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    **{character: "\\" + character for character in "&%$#_{}"},
    # pdfLaTeX has no text form of these characters.
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "≠": r"$\neq$",
}
_GREEK_COMMANDS = {"α": "alpha", "κ": "kappa", "ε": "varepsilon", "ρ": "rho", "τ": "tau", "ω": "omega", "Δ": "Delta"}
# A single Greek letter is a symbol. Within a word, it is Greek text.
_GREEK_SYMBOL_PATTERN = re.compile(rf"\b[{''.join(_GREEK_COMMANDS)}]\b")
# Matches a character outside the Latin letters and the punctuation that pdfLaTeX reads by default.
_NON_LATIN_PATTERN = re.compile("[^\x00-\u017f–—‘’“”…→€]")


def escape_latex(text: str) -> str:
    escaped_text = re.sub(r"[\s\x00-\x1f]+", " ", text).translate(str.maketrans(_LATEX_ESCAPES))
    return _GREEK_SYMBOL_PATTERN.sub(lambda match: f"$\\{_GREEK_COMMANDS[match[0]]}$", escaped_text)


def build_latex_table(alignment: str, header: Sequence[str], rows: Iterable[Iterable[str]], caption: str) -> bytes:
    """`header` and `caption` are plain text. The cells of `rows` are already LaTeX."""
    header_lines = [r"\toprule", " & ".join(map(escape_latex, header)) + r" \\", r"\midrule"]
    body_lines = [" & ".join(cells) + r" \\" for cells in rows]
    caption_line = rf"\caption{{{escape_latex(caption)}}}"
    if len(body_lines) > MAX_ROWS_PER_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}.",
            rf"\begin{{longtable}}{{{alignment}}}",
            caption_line + r" \\",
            *header_lines,
            r"\endfirsthead",
            *header_lines,
            r"\endhead",
            *body_lines,
            r"\bottomrule",
            r"\end{longtable}",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}. It shrinks only if it is wider than the line.",
            r"\begin{table}",
            r"\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *header_lines,
            *body_lines,
            r"\bottomrule",
            r"\end{tabular}}",
            caption_line,
            r"\end{table}",
        ]
    if any(_NON_LATIN_PATTERN.search(line) for line in lines):
        lines.insert(1, "% Some of its text needs XeLaTeX or LuaLaTeX, and a font with those characters.")
    return "".join(line + "\n" for line in lines).encode()
