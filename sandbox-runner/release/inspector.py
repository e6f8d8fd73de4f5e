"""Parses what the service must not parse itself. It runs in an offline jail, and prints its verdict as JSON.

inspector.py inputs   rewrites each declared table in /inputs as plain CSV in /outputs
inspector.py result   checks the files in /result, and gives the rows for the reviewer's page
"""
import csv
import decimal
import hashlib
import itertools
import json
import math
import re
import sys
import unicodedata
from pathlib import Path
from typing import Any, Iterator

from tables import MAX_CELL, BadTable, Rules, decode, fault, read_export, records

PAGE_ROWS = 2000
MAX_DEPTH = 32
SIGNED_NUMBER = re.compile(r"[-+]([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|-")
# A spreadsheet set to another delimiter starts a new cell after these, whatever our quotes say.
CELL_BREAK = re.compile(r"[;\t\n]")
LINK_OR_MARKUP = re.compile(r"://|\bwww\.|\b(mailto|javascript|vbscript|data|file|https?):\S|\\\\\w|\]\(|<[a-z!/?]"
                            r"|\|[^|!]*![a-z$]+[0-9]", re.IGNORECASE)
# Controls, and the marks that reorder or hide text.
HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]")


class Refused(Exception):
    """A reason code, and the details for the operator."""


def check_inert(text: str, rules: Rules, where: str) -> None:
    if len(text) > MAX_CELL:
        raise Refused("schema_violation", f"{where} is longer than {MAX_CELL} characters")
    if not text.isascii():  # Full-width signs count as the plain ones, and invisible characters as nothing.
        seen = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    else:
        seen = text
    for part in CELL_BREAK.split(seen):
        if part.lstrip().lstrip('" ').startswith(("=", "+", "-", "@")) and not SIGNED_NUMBER.fullmatch(seen.strip()):
            raise Refused("formula", f"{where} would run in a spreadsheet: {text[:80]!r}")
    if HIDDEN.search(text.replace("\r\n", "\n")):
        raise Refused("active_content", f"{where} holds a control character: {text[:80]!r}")
    if not rules.get("markup") and LINK_OR_MARKUP.search(seen):
        raise Refused("active_content", f"{where} holds a link or markup: {text[:80]!r}")


def known_ids(sources: list[str]) -> set[str]:
    ids: set[str] = set()
    for source in sources:
        name, _, column = source.partition(".")
        with open(f"/inputs/{name}", newline="", encoding="utf-8") as file:
            ids.update(row[column] for row in csv.DictReader(file))
    return ids


def check_csv(text: str, rules: Rules) -> Iterator[list[str]]:
    columns = rules["columns"]
    rows = records(text)
    if next(rows, (1, []))[1] != list(columns):
        raise Refused("schema_violation", f"the header is not {','.join(columns)}")
    known = {name: known_ids(column["from"]) for name, column in columns.items() if "from" in column}
    unique = [(list(columns).index(name), columns[name]["type"] in ("integer", "decimal"))
              for name in rules.get("unique", [])]
    keys = set()
    for count, (line, row) in enumerate(rows, 1):
        if count > rules["max_rows"]:
            raise Refused("too_many_rows", f"there are more than {rules['max_rows']} rows")
        for place, (cell, column) in enumerate(zip(row, itertools.chain(columns.values(), itertools.repeat({}))), 1):
            check_inert(cell, column, f"line {line}, cell {place}")
        if len(row) != len(columns):
            raise Refused("schema_violation", f"line {line} has {len(row)} cells, not {len(columns)}")
        for cell, (name, column) in zip(row, columns.items()):
            if why := fault(cell, column):
                raise Refused("schema_violation", f"line {line}: {name} {why}: {cell[:80]!r}")
            if cell and name in known and cell not in known[name]:
                raise Refused("unknown_id", f"line {line}: {name} {cell[:80]!r} is in no input")
        if unique:
            key = tuple(decimal.Decimal(row[place]) if numeric and row[place] else row[place]
                        for place, numeric in unique)
            if key in keys:
                raise Refused("duplicate_key", f"line {line} repeats {', '.join(rules['unique'])}")
            keys.add(key)
        yield row


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def leaves(value: Any, rules: Rules, path: tuple[str, ...] = ()) -> Iterator[list[str]]:
    if len(path) > MAX_DEPTH:
        raise Refused("malformed", f"values are nested more than {MAX_DEPTH} deep")
    if isinstance(value, (dict, list)) and value:
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            check_inert(str(key), rules, "a key")
            yield from leaves(member, rules, (*path, str(key)))
        return
    where = "/".join(key[:80] for key in path)
    if isinstance(value, float) and not math.isfinite(value):
        raise Refused("malformed", f"{where} is not a finite number")
    if isinstance(value, str):
        check_inert(value, rules, where)
    yield [where, value if isinstance(value, str) else json.dumps(value)]


def check_json(text: str, rules: Rules) -> Iterator[list[str]]:
    import jsonschema  # type: ignore[import]

    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise Refused("malformed", f"it is not JSON: {error}") from None
    yield from leaves(document, rules)
    validator = jsonschema.validators.validator_for(rules["schema"], jsonschema.Draft202012Validator)
    validator.check_schema(rules["schema"])
    for problem in validator(rules["schema"], format_checker=jsonschema.FormatChecker()).iter_errors(document):
        raise Refused("schema_violation", f"{problem.json_path}: {problem.message}"[:500])


def inspect_file(name: str, rules: Rules) -> Rules:
    data = Path("/result", name).read_bytes()
    try:
        rows = (check_csv if "columns" in rules else check_json)(decode(data), rules)
        shown = list(itertools.islice(rows, PAGE_ROWS))
        total = len(shown) + sum(1 for _ in rows)
    except BadTable as error:
        raise Refused("malformed", f"{name}: {error}") from None
    except Refused as refusal:
        raise Refused(refusal.args[0], f"{name}: {refusal.args[1]}") from None
    columns = rules.get("columns", {"Field": {"type": "text"}, "Value": {"type": "text"}})
    return {"name": name, "sha256": hashlib.sha256(data).hexdigest(), "rows": shown, "total": total,
            "columns": {title: column["type"] for title, column in columns.items()}}


def prepare_table(name: str, columns: dict[str, Rules]) -> None:
    try:
        rows = read_export(Path("/inputs", name).read_bytes(), columns)
    except BadTable as error:
        raise Refused("bad_input", f"input {name}: {error}") from None
    with open(f"/outputs/{name}", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([tuple(columns), *rows])


def main() -> None:
    contract = json.loads(Path("/inputs/contract.json").read_bytes())
    verdict: Rules = {"reason": "", "detail": ""}
    try:
        if sys.argv[1] == "inputs":
            for name, columns in contract["tables"].items():
                prepare_table(name, columns)
        else:
            verdict["files"] = [inspect_file(name, rules) for name, rules in contract["files"].items()]
    except Refused as refusal:
        verdict["reason"], verdict["detail"] = refusal.args
    sys.stdout.buffer.write(json.dumps(verdict, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
