"""Tables as Markdown and LaTeX. Whatever users wrote stays text."""

import re
from collections.abc import Sequence

from brokerjax.reporting.tables import Table

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or one that opens a row would be read as an option of the line break
    "*": "{*}",
    "±": r"$\pm$",
}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", _one_line(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    rows = [table.header, ["---"] * len(table.header), *table.rows]
    note = f"\n{escaped(table.note)}\n" if table.note else ""
    return f"**{escaped(table.title)}**\n\n{''.join(map(line, rows))}{note}"


def latex(table: Table) -> str:
    """Needs no package."""

    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(_LATEX))

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [
        r"\begin{table}\centering",
        rf"\caption{{{escaped(f'{table.title}. {table.note}')}}}",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
