"""Writes the deliberate differences into docs/protocol.md."""

from differential.deliberate import SECTIONS
from harness.paths import ROOT

PAGE = ROOT / "docs/protocol.md"

_FIRST, _AFTER = f"### {next(iter(SECTIONS))}\n", "### Beyond that test\n"


def updated(page: str) -> str:
    tables = ""
    for title, section in SECTIONS.items():
        rows = "".join(f"| {', '.join(known.apis)} | {known.text} |\n" for known in section)
        tables += f"### {title}\n\n| API | In Carril |\n|---|---|\n{rows}\n"
    return page[: page.index(_FIRST)] + tables + page[page.index(_AFTER) :]


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
