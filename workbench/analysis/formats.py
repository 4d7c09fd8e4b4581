"""Tables as CSV, Markdown and LaTeX. Whatever a user typed stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rdt.files import inert
from workbench.analysis.exhibits import Cell, Table

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after \\, these would be read as its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        '"': r"{\ttfamily\char34}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "–": r"\textendash{}",
    }
)


def to_csv(records: Sequence[Mapping[str, Any]]) -> str:
    """Numbers bare and text quoted. Text that a spreadsheet would run begins with an apostrophe."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    columns = list(dict.fromkeys(key for record in records for key in record))
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(record.get(key)) for key in columns] for record in records)
    return out.getvalue()


def _inert(value: Any) -> Any:
    return inert(value) if isinstance(value, str) else value


def to_markdown(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def cell(cell: Cell) -> str:
        text = _markdown(cell.text)
        return f"**{text}**" if cell.emphasis == "strong" else text

    rule = ["---"] * table.labels + ["---:"] * (len(table.columns) - table.labels)
    lines = [f"### {_markdown(table.title)}", "", line(map(_markdown, table.columns)), line(rule)]
    lines += [line(map(cell, row)) for row in table.rows]
    lines += ["", *(f"- {_markdown(note)}" for note in table.notes)] if table.notes else []
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    # An underscore within a word, as in most settings' names, is no markup.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_latex(table: Table) -> str:
    """A `table` float. It needs the booktabs package."""

    def line(texts: Iterable[str]) -> str:
        return f"    {' & '.join(texts)} \\\\"

    def cell(cell: Cell) -> str:
        command = {"strong": "textbf", "faint": "textit"}.get(cell.emphasis)
        return f"\\{command}{{{_latex(cell.text)}}}" if command else _latex(cell.text)

    alignment = "l" * table.labels + "r" * (len(table.columns) - table.labels)
    lines = [
        r"\begin{table}  % needs \usepackage{booktabs}",
        r"  \centering\footnotesize",
        f"  \\caption{{{_latex(table.title)}}}",
        f"  \\begin{{tabular}}{{{alignment}}}",
        r"    \toprule",
        line(map(_latex, table.columns)),
        r"    \midrule",
        *(line(map(cell, row)) for row in table.rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        *(f"  \\par\\smallskip\\raggedright {_latex(note)}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))  # no dash ligature


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
