"""How often the guarantee is broken on new articles: guarantee.py DEV_FILE PREDICTIONS_FOLDER."""

import sys
from itertools import product
from pathlib import Path

import qa_lib as qa
from qa_lib.analysis.thresholds import guarantee_trials, sweep

dev, folder = qa.load_squad(sys.argv[1]), Path(sys.argv[2])
print("| System | `max_error` | 6 articles | 16 articles | 35 articles |\n|---|--:|--:|--:|--:|")
for name, limit in product(("roberta", "xlnet"), (0.2, 0.25)):
    system = qa.load_predictions(folder / f"{name}.json", folder / f"{name}.null_odds.json")
    best = sweep(dev, system).query("risk <= @limit").coverage.max()
    trials = (guarantee_trials(dev, system, limit, trials=2000, articles=count) for count in (6, 16, 35))
    means = (each.query("method == 'guarantee'")[["broken", "coverage"]].mean() for each in trials)
    print(f"| `{name}` | {limit} |", *(f"{each.broken:.1%} ({each.coverage / best:.0%}) |" for each in means))
