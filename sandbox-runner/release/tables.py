"""Column types, and the one reader of CSV files as spreadsheets save them.

No message here holds a cell's text: the agent is told why an input was refused.
"""
import csv
import datetime
import io
import itertools
import re
from typing import Any, Iterator

Rules = dict[str, Any]

MAX_CELL = 32_767
ROWS_ABOVE_HEADER = 20
FORMS = {"integer": re.compile(r"-?[0-9]{1,30}"), "decimal": re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?"),
         "date": re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")}
EXPECTED = {"integer": "a whole number", "decimal": "a plain number, such as -1234.50", "date": "a date as YYYY-MM-DD"}
NEGATIVE = re.compile(r"[-\u2212](.+)|\((.+)\)|(.+)-")
# By decimal mark: digits in threes or not grouped at all, then a fraction.
NUMBERS = {mark: re.compile(rf"([0-9]+|[1-9][0-9]{{0,2}}(?:[{group} \u00a0\u202f'\u2019][0-9]{{3}})+)"
                            rf"(?:[{mark}]([0-9]+))?") for mark, group in ((".", ","), (",", "."))}


class BadTable(Exception):
    pass


def fault(cell: str, rules: Rules) -> str | None:
    """What keeps a cell out of its column."""
    kind = rules["type"]
    if not cell:
        return None if rules.get("optional") else "is empty"
    if len(cell) > (most := rules.get("max_length", 200)):
        return f"is longer than {most} characters"
    if kind in FORMS and not FORMS[kind].fullmatch(cell):
        return f"is not {EXPECTED[kind]}"
    if kind == "date":
        try:
            datetime.date.fromisoformat(cell)
        except ValueError:
            return "is not a day of the calendar"
    if "one_of" in rules and cell not in rules["one_of"]:
        return "is not one of " + ", ".join(rules["one_of"])
    if "pattern" in rules and not re.fullmatch(rules["pattern"], cell):
        return f"does not match {rules['pattern']}"
    return None


def records(text: str, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadTable(f"line {line} is not CSV ({error}); look for a stray quote") from None


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadTable(f"line {line} is not UTF-8; save the file as CSV UTF-8") from None


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().strip('"').casefold())


def find_header(text: str, wanted: list[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The first row that names every column, under whichever delimiter makes it so, and the rows below it."""
    missing, trouble = wanted, None
    for delimiter in ",;\t|":
        rows = ((line, row) for line, row in records(text, delimiter) if "".join(row).strip())
        try:
            for _, row in itertools.islice(rows, ROWS_ABOVE_HEADER + 1):
                header = [fold(cell) for cell in row]
                absent = [name for name in wanted if fold(name) not in header]
                if not absent:
                    return header, rows
                missing = min(missing, absent, key=len)
        except BadTable as error:
            trouble = trouble or error
    raise BadTable(f"no header row has the column {', '.join(missing)}" +
                   (f"; {trouble}" if trouble and missing == wanted else ""))


def number(cell: str, mark: str) -> str | None:
    signed = NEGATIVE.fullmatch(cell)
    match = NUMBERS[mark].fullmatch(signed[signed.lastindex or 0] if signed else cell.removeprefix("+"))
    if not match:
        return None
    return ("-" if signed else "") + re.sub("[^0-9]", "", match[1]) + ("." + match[2] if match[2] else "")


def plain_numbers(name: str, cells: list[str], lines: list[int], rules: Rules) -> list[str]:
    """A column's numbers with a point and no grouping. 1,234 is read only if the column shows which mark it uses."""
    readings, failures = [], []
    for mark in rules.get("decimal_mark", ".,"):
        values = list(itertools.takewhile(lambda value: value is not None,
                                          (cell and number(cell, mark) for cell in cells)))
        if len(values) == len(cells):
            readings.append([value or "" for value in values])
        else:
            failures.append(lines[len(values)])
    if not readings:
        raise BadTable(f"line {max(failures)}: {name} is not a number written like the rest of its column; "
                       "use one decimal mark, and no currency, unit or exponent")
    for line, one, other in zip(lines, readings[0], readings[-1]):
        if one != other:
            raise BadTable(f"line {line}: {name} could have a decimal mark or a thousands separator; "
                           "export it with decimals, or set decimal_mark in the profile")
    return readings[0]


def read_export(data: bytes, columns: dict[str, Rules]) -> list[tuple[str, ...]]:
    """The declared columns of every row that is not blank, in their declared order and plain spelling."""
    header, rows = find_header(decode(data), list(columns))
    for name in columns:
        if header.count(fold(name)) > 1:
            raise BadTable(f"the header has the column {name} twice")
    places = [header.index(fold(name)) for name in columns]
    lines: list[int] = []
    table: list[list[str]] = [[] for _ in columns]
    for line, row in rows:
        if "".join(row[len(header):]).strip():
            raise BadTable(f"line {line} has {len(row)} cells, but the header has {len(header)}; "
                           "quote cells that hold the delimiter")
        lines.append(line)
        for cells, place in zip(table, places):
            cells.append(row[place].strip() if place < len(row) else "")
    for cells, (name, rules) in zip(table, columns.items()):
        if rules["type"] in ("integer", "decimal"):
            cells[:] = plain_numbers(name, cells, lines, rules)
        for line, cell in zip(lines, cells):
            if why := fault(cell, rules):
                raise BadTable(f"line {line}: {name} {why}")
    return list(zip(*table))
