"""Usage: draw_first_sync.py BINARY FAKER > picture.svg

Runs the README's first sync in a scratch folder, and draws what it printed as a terminal window.
"""

import html
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {
    "source.json": '{"count": 10000, "always_updated": false}',
    "config.json": '{"destination_path": "warehouse.duckdb"}',
}
COMMAND = "destination-motherduck sync --source source-faker --source-config source.json --config config.json"
FONT_SIZE, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 13, 7.9, 19, 18
BACKGROUND, TEXT, PROMPT = "#161b22", "#d1d9e0", "#7ee787"


def transcript(programs: list[Path]) -> list[str]:
    """Two runs, so that the picture shows the second one resuming."""
    path = os.pathsep.join(str(program.absolute().parent) for program in programs)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in FILES.items():
            Path(folder, name).write_text(contents)
        for _ in range(2):
            output = subprocess.check_output(
                COMMAND.split(), cwd=folder, env={"PATH": path}, text=True
            )
            lines += [f"$ {COMMAND}", *output.replace(f"{folder}/", "").splitlines(), ""]
    return lines[:-1]


def draw(lines: list[str]) -> str:
    width = round(max(map(len, lines)) * CHARACTER_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = [
        f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + number * LINE_HEIGHT}" xml:space="preserve" '
        f'fill="{PROMPT if line.startswith("$") else TEXT}">{html.escape(line)}</text>'
        for number, line in enumerate(lines)
        if line
    ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="{FONT_SIZE}">'
    )
    window = f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>'
    return "\n".join([opening, window, *rows, "</svg>"])


if __name__ == "__main__":
    print(draw(transcript([Path(argument) for argument in sys.argv[1:]])))
