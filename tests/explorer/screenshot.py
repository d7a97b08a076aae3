"""The README's picture: python -m tests.explorer.screenshot EXPLORER.html

Give it an explorer of the demo corpus, as the picture shows its text.
"""

import argparse
from pathlib import Path

from tests.explorer.chromium import chromium

FIGURE = Path(__file__).parents[2] / "figures" / "explorer.png"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--out", type=Path, default=FIGURE)
    parser.add_argument("--model")
    parser.add_argument("--compare", help="a second model, shown side by side")
    parser.add_argument("--search", default="")
    parser.add_argument("--dark", action="store_true")
    options = parser.parse_args()
    with chromium() as browser:
        page = browser.new_page(
            viewport={"width": 1100, "height": 900},
            device_scale_factor=2,
            color_scheme="dark" if options.dark else "light",
        )
        page.goto(options.page.resolve().as_uri())
        for menu, name in [("Model", options.model), ("Compare with", options.compare)]:
            if name:
                choices = page.get_by_label(menu, exact=True)
                labels = choices.locator("option").all_text_contents()  # long names are numbered
                choices.select_option(
                    label=next(each for each in labels if name in (each, each.partition(". ")[2]))
                )
        page.get_by_label("Search").fill(options.search)
        page.get_by_label("Search").blur()
        page.screenshot(path=options.out)
    print(options.out)


if __name__ == "__main__":
    main()
