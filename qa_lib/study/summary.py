"""What the command ends with: results.csv, and its gist on the screen."""

import csv
import io
from pathlib import Path
from typing import Any

from qa_lib.data.files import spreadsheet_text
from qa_lib.study.outputs import Outputs

COLUMNS = (
    *("name", "embedder", "head", "kind", "device", "train_questions", "train_seconds"),
    *("select_f1", "report_f1", "report_exact", "threshold", "untuned_select_f1"),
    *("coverage", "questions_per_second", "study", "notebook", "run", "saved", "note", "predictions", "rule"),
    *("passages_read", "teacher"),
)


def summarise(records: list[dict[str, Any]], out: Path) -> None:
    """Write results.csv and print its gist. A run that several notebooks share gets one row."""
    rows: dict[str, dict[str, Any]] = {}
    for record in records:
        key = record.get("run", record["name"])
        rows[key] = record | rows.get(key, {})
    if not rows:
        return
    writer = csv.DictWriter(table := io.StringIO(), COLUMNS, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(
        {k: spreadsheet_text(x) if isinstance(x, str) else x for k, x in row.items()} for row in rows.values()
    )
    Outputs(out).write({"results.csv": table.getvalue().encode()})

    heading = f"Results ({', '.join(dict.fromkeys(row['study'] for row in rows.values()))})"
    width = max(map(len, [heading, *(row["name"] for row in rows.values())]))
    print(f"\n{heading:<{width}}  select F1  report F1  training")
    for row in rows.values():
        if row["kind"] == "not run":
            print(f"{row['name']:<{width}}  not run. {row['note']}")
        else:
            cost = f"{row['train_seconds']:,.0f} s" if row.get("train_seconds") else row["kind"]
            print(f"{row['name']:<{width}}  {row['select_f1']:9.1f}  {row['report_f1']:9.1f}  {cost:>8}")
    print(f"\nIn {out}: results.csv, each notebook as .ipynb and .html, figures/ and explorers/")
    for row in rows.values():
        if "predictions" in row:
            print(f"\n{row['note']}\nIts answers are in {row['predictions']}")
        if "teacher" in row and not row["provenance"].get("lesson"):  # the user's, and no experiment's
            print(f"The student {row['name']} is in {row['run']}")
        if "saved" in row:
            print(f"Saved {row['name']} with its threshold in {row['saved']}")
