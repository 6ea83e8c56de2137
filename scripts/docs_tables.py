"""Fill the manual's tables from docs/results. A table stands between `<!-- NAME -->` comments."""

import re

from tables.kept import DOCS, TABLES

PAGES = [DOCS.parent / "README.md", *DOCS.rglob("*.md")]


def filled(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        header, *rows = TABLES[found[1]]()
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return f"<!-- {found[1]} -->\n{''.join(lines)}<!-- /{found[1]} -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- /\1 -->", block, page, flags=re.S)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
