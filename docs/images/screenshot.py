"""Remakes app.png: runs the demo in a scratch folder, and pictures the app near its end.

    python docs/images/screenshot.py

With WORKBENCH_HOME set, it uses that folder's demo study instead, as far as that has got.
"""

import asyncio
import os
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from workbench import runner
from workbench.store import Store
from workbench.tui.app import Workbench
from workbench.tui.widgets.drawing import BRAILLE, DOT_BITS

COLUMNS, LINES = 132, 37
WIDTH, HEIGHT = 16, 32  # of a cell, in pixels
FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"


def paint(app: Workbench) -> Image.Image:
    """Textual's own SVG needs a font from the web, which a README cannot load."""
    regular, bold = (
        ImageFont.truetype(FONTS / f"DejaVuSansMono{weight}.ttf", 26.6) for weight in ("", "-Bold")
    )
    image = Image.new("RGB", (COLUMNS * WIDTH, LINES * HEIGHT))
    pen = ImageDraw.Draw(image)
    for line, strip in enumerate(app.screen._compositor.render_strips()):
        cells = [(character, part.style) for part in strip for character in part.text]
        for column, (character, style) in enumerate(cells):
            x, y = column * WIDTH, line * HEIGHT
            pen.rectangle((x, y, x + WIDTH, y + HEIGHT), style.bgcolor.get_truecolor().hex)
            ink = style.color and style.color.get_truecolor().hex
            if 0 <= ord(character) - BRAILLE < 256:
                for down, across in zip(*(DOT_BITS & ord(character)).nonzero(), strict=True):
                    pen.circle((x + 4 + 8 * across, y + 4 + 8 * down), 3, ink)
            else:
                pen.text((x, y), character, ink, bold if style.bold else regular)
    return image


async def picture(store: Store) -> Image.Image:
    if "demo" in store.study_names():
        ids = [run_id for run_id, _ in store.study("demo").members]
    else:
        ids = runner.sweep(store, runner.read_study("demo")).ids
    async with Workbench(ids).run_test(size=(COLUMNS, LINES)) as pilot:
        while any(run.live and run.step < 0.8 * run.steps for run in store.runs(ids)):
            await asyncio.sleep(0.5)
        await pilot.pause(3)
        return paint(pilot.app)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        home = os.environ.setdefault("WORKBENCH_HOME", scratch)
        store = Store()
        asyncio.run(picture(store)).quantize(128).save(Path(__file__).with_name("app.png"))
        if home == scratch:
            runner.delete(store, store.ids())
