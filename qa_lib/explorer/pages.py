"""The explorer without a kernel: one offline page, and a table of scores."""

import json
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

_STATIC = Path(__file__).with_name("static")
# The scripts share one scope and no imports: joined, they are one module.
SCRIPT = "\n".join(path.read_text("utf-8") for path in sorted(_STATIC.glob("*.js")))
STYLE = (_STATIC / "explorer.css").read_text("utf-8")

COLUMNS = {
    "f1": "F1",
    "exact": "EM",
    "avna": "AvNA",
    "type1": "Type 1: missed an answer",
    "type2": "Type 2: invented one",
    "type3": "Type 3: wrong span",
}


def literal(text: str) -> str:
    """HTML that shows `text` as typed. MathJax pairs no delimiter that has an element to itself."""
    return escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def offline_page(title: str, state: dict[str, Any], packed_tables: bytes) -> str:
    # Users' text reaches the script only as base64, or with every "<" escaped, so it can't close the tag.
    settings = json.dumps(state).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en" class="qa-page">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>The explorer needs JavaScript. In JupyterLab, press Trust HTML above.</noscript>
<script type="text/plain" id="tables">{b64encode(packed_tables).decode()}</script>
<script type="module">{SCRIPT}
renderOffline({settings});
</script>
</body>
</html>
"""


def summary(title: str, scores: Mapping[str, tuple[float | None, Mapping[str, float]]]) -> str:
    """A table of each system's threshold and scores. It holds no question or passage, so it can be shared."""
    rows = ["".join(f"<th>{label}</th>" for label in ("Model", "Threshold", *COLUMNS.values()))]
    for name, (threshold, figures) in scores.items():
        cells = [literal(name), "no scores" if threshold is None else repr(threshold).removesuffix(".0")]
        cells += [format(figures[key], "," if key.startswith("type") else ".1f") for key in COLUMNS]
        rows.append("".join(f"<td>{cell}</td>" for cell in cells))
    return (
        f"<p><b>{literal(title)}</b></p><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
        "<p><i>Run the notebook to move the threshold and read the questions.</i></p>"
    )
