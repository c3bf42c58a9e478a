"""Writes a table as LaTeX, for `\\input` into a paper. It needs booktabs, and longtable if it is long."""

import re
import unicodedata

from bayesmake.report.blocks import Table, spans

LONGEST_FLOAT = 40
WIDEST_PLAIN_COLUMN = 45

_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    # A bracket or star at the start of a row would be read as an argument of the line break before it.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "…": r"\ldots{}",
    "×": r"$\times$",
    "±": r"$\pm$",
    "∞": r"$\infty$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "→": r"$\rightarrow$",
}
_POWER = re.compile("([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_GREEK_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"}


def _character(character: str) -> str:
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        if greek[1] == "SMALL" and name != "omicron":
            return f"$\\{name}$"
        if name.title() in _GREEK_CAPITALS:
            return f"$\\{name.title()}$"
    return _SYMBOLS.get(character, character if character.isprintable() else " ")


def escaped(text: str) -> str:
    pieces = _POWER.split(text)
    pieces[::2] = ["".join(map(_character, piece)) for piece in pieces[::2]]
    pieces[1::2] = [f"$^{{{unicodedata.normalize('NFKC', piece).replace('−', '-')}}}$" for piece in pieces[1::2]]
    return "".join(pieces)


def _marked_up(text: str) -> str:
    return "".join(f"\\texttt{{{escaped(piece)}}}" if is_code else escaped(piece) for piece, is_code in spans(text))


def latex_table(table: Table) -> str:
    widths = [max((len(row[column]) for row in table.rows), default=0) for column in range(len(table.columns))]
    alignment = "".join(
        "r" if is_numeric else r"p{0.33\linewidth}" if width > WIDEST_PLAIN_COLUMN else "l"
        for is_numeric, width in zip(table.numeric_columns(), widths, strict=True)
    )
    header, *rows = (" & ".join(map(_marked_up, row)) + r" \\" for row in [table.columns, *table.rows])
    caption = f"\\caption{{{_marked_up(f'{table.caption} {table.note}'.strip())}}}"
    if len(rows) > LONGEST_FLOAT:
        start = [r"% Needs \usepackage{booktabs,longtable}", f"\\begin{{longtable}}{{{alignment}}}", caption + r" \\"]
        lines = [*start, r"\toprule", header, r"\midrule", r"\endhead", *rows, r"\bottomrule", r"\end{longtable}"]
    else:
        start = [r"% Needs \usepackage{booktabs}", r"\begin{table}", r"\centering\small", caption]
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        lines = [*start, f"\\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"
