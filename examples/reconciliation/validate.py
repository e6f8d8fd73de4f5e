"""The operator's validator: recomputes the reconciliation from /inputs, and exits 1 unless /result agrees."""
import csv
import sys
from decimal import Decimal


def rows(path: str) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def totals(path: str) -> dict[str, Decimal]:
    sums: dict[str, Decimal] = {}
    for row in rows(path):
        sums[row["invoice_id"]] = sums.get(row["invoice_id"], Decimal(0)) + Decimal(row["amount"])
    return sums


def main() -> None:
    ledger, bank = totals("/inputs/ledger"), totals("/inputs/bank")
    unreported = {invoice for invoice in ledger.keys() | bank.keys() if ledger.get(invoice) != bank.get(invoice)}
    for row in rows("/result/mismatches.csv"):
        invoice = row["invoice_id"]
        if invoice not in unreported:
            sys.exit(f"{invoice} is reported, but is no mismatch")
        unreported.remove(invoice)
        billed, paid = ledger.get(invoice), bank.get(invoice)
        status = "not_in_ledger" if billed is None else "not_in_bank" if paid is None else "amount_differs"
        amounts = [Decimal(row[name]) if row[name] else None for name in ("ledger_amount", "bank_amount", "difference")]
        if row["status"] != status or amounts != [billed, paid, (paid or 0) - (billed or 0)]:
            sys.exit(f"{invoice} has a wrong amount or status")
    if unreported:
        sys.exit(f"{len(unreported)} mismatches are left out, among them {min(unreported)}")


if __name__ == "__main__":
    main()
