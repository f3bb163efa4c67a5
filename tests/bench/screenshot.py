"""Runs the demo and writes the README's screenshot: `python -m tests.bench.screenshot`."""

import asyncio
import re
from pathlib import Path

from labeler import Study
from labeler.tui import LabelerApp
from labeler.utils.resources import get_resource_directory


async def main() -> None:
    """Answer 21 questions of the demo, and write the screen to docs/screen.svg."""
    table_path = get_resource_directory("data") / "compressors.csv"
    app = LabelerApp("demo", lambda report: Study.create(None, table_path, practice=True, budget=30))
    async with app.run_test(size=(120, 32)) as pilot:
        await pilot.pause(3)
        for _ in range(21):
            await pilot.press("space", "enter")
            await pilot.pause(0.5)
        await pilot.press("space")
        await pilot.pause(1)
        svg = app.export_screenshot(title="labeler demo", simplify=True)
    # Without its @font-face rules, the SVG uses a local monospace font and makes no network request.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    (Path(__file__).parents[2] / "docs" / "screen.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
