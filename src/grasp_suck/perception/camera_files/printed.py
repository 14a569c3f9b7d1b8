"""Numbers in plain text: as programs print them, spreadsheets save them and people type them."""

import re
import unicodedata
from typing import Any

from grasp_suck.errors import InputError

NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
WRAPPING = re.compile(r"\b(?:np\.|numpy\.)?(?:array|matrix|tensor|float\d+)\(|dtype=[\w.]+")
COMMENT = re.compile(r"#(?!DIV/0!|N/A|NAME\?|NUM!|REF!|VALUE!).*")  # Not a spreadsheet's error.
MAX_LINE = 10_000


def words(line: str) -> list[str]:
    """The line's words and numbers, each number as `float` reads it."""
    line = re.sub(r"[\N{MINUS SIGN}\N{EN DASH}]", "-", unicodedata.normalize("NFKC", line))
    line = re.sub(r"(?<![\w.])\(([\d.,]+)\)", _in_accounts, WRAPPING.sub(" ", line))
    cells = re.sub(r"""[;\[\](){}"'=|]|:(?!\d\d:|\d\d$)""", " ", line).split()
    commas = [cell for cell in cells if "," in cell]
    if len(cells) > 1 and all(DECIMAL_COMMA.fullmatch(cell) for cell in commas):
        cells = [cell.replace(",", ".") for cell in cells]
    found = " ".join(cells).replace(",", " ").split()
    return [re.sub(r"^([\d.]+)-$", r"-\1", word) for word in found]


def _in_accounts(cell: re.Match[str]) -> str:
    """A spreadsheet's accounting format puts a negative number in brackets."""
    return f"-{cell[1]}" if cell[1].count(",") + cell[1].count(".") <= 1 else cell[0]


def labelled_numbers(text: str) -> dict[str, Any]:
    """Each run of numbers under the words that precede it, on its line or the line above."""
    entries: list[tuple[list[str], list[list[float]]]] = [([], [])]
    short = False  # The latest entry is a line such as "Version 2", which no matrix continues.
    for number, line in enumerate(text.splitlines(), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"line {number} is longer than the limit of {MAX_LINE} characters")
        found = words(COMMENT.sub("", line))
        named = max(
            (i + 1 for i, word in enumerate(found) if not NUMBER.fullmatch(word)), default=0
        )
        label, row = found[:named], [float(word) for word in found[named:]]
        if len(label) > 1 and NUMBER.fullmatch(label[0]) and (row or NUMBER.fullmatch(label[-2])):
            raise InputError(f"line {number}: '{label[-1]:.40}' is not a number")
        if label or (short and len(row) > 2):
            entries.append((label, []))
            short = 0 < len(row) <= 2 and "[" not in line
        if row:
            entries[-1][1].append(row)
    values: dict[str, Any] = {}
    for label, rows in entries:
        if len(rows) == 1 and 3 < len(rows[0]) == len(set(label)) and _are_headings(label):
            values |= dict(zip(label, rows[0], strict=True))
        elif label or rows:
            name = " ".join(label)
            values[f"{name} {len(values)}" if name in values else name] = _unnumbered(rows)
    return values


def _are_headings(label: list[str]) -> bool:
    return bool({"fx", "qx", "roll"} & {word.lower() for word in label})


def _unnumbered(rows: list[list[float]]) -> list[list[float]]:
    """Without the numbers that pandas gives to the columns and the rows."""
    if len(rows) > 3 and len(rows[0]) > 2 and rows[0] == list(range(len(rows[0]))):
        return [row[-len(rows[0]) :] for row in rows[1:]]
    return rows
