"""Images for the agent to look at. Each is kept as a file, and a line of output names it.

A tool that can pass on images reads those lines. Only a file in the daemon's own folder counts, so no
page can write a line that has another file sent to a model.
"""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from .home import Home
from .mistake import Mistake

if TYPE_CHECKING:
    from PIL import Image

MAX_INPUT_BYTES = 20_000_000
LONGEST_SIDE = 1568
"""Providers scale a larger image down themselves."""
LEGIBLE_SCALE = 0.7
"""A tall image that would have to be made smaller than this is cut into parts."""
MOST_PARTS = 6
LARGEST_PNG = 500_000
MOST_KEPT = 200


class Shown(NamedTuple):
    path: Path
    width: int
    height: int

    @property
    def media_type(self) -> Literal["image/png", "image/jpeg"]:
        return "image/png" if self.path.suffix == ".png" else "image/jpeg"


def folder_of(home: Home) -> Path:
    return Path(home.file("images"))


def keep(data: bytes, folder: Path) -> list[str]:
    """Bound an image's size and store it, in parts if it is tall. Returns the lines that name them."""
    from PIL import Image

    if len(data) > MAX_INPUT_BYTES:
        raise Mistake(f"An image may have at most {MAX_INPUT_BYTES:,} bytes.")
    try:
        original = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        width, height = original.size
        scale = _scale_for(width, height)
        step = round(LONGEST_SIDE / scale)
        tops = range(0, min(height, MOST_PARTS * step), step)
        parts = [original.crop((0, top, width, min(height, top + step))).convert("RGBA") for top in tops]
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Mistake("That is no PNG, JPEG, GIF or WebP image that can be read.") from error
    lines = []
    for top, part in zip(tops, parts, strict=True):
        facts = [f"y {top} to {top + part.height} of {height}"] if len(parts) > 1 else []
        if scale < 1:
            facts.append(f"scaled from {width} by {part.height}: multiply a position by {1 / scale:.3f}")
            part = part.resize([max(1, min(LONGEST_SIDE, round(side * scale))) for side in part.size])
        line = f"Image, {part.width} by {part.height}: {_store(part, original.format == 'PNG', folder)}"
        lines.append(f"{line} ({'; '.join(facts)})" if facts else line)
    if height > MOST_PARTS * step:
        lines.append(f"The image is not shown below y {MOST_PARTS * step}. Show a screenshot of that part.")
    return lines


def _scale_for(width: int, height: int) -> float:
    whole = min(1, LONGEST_SIDE / max(width, height))
    widest = min(1, LONGEST_SIDE / width)
    if whole >= LEGIBLE_SCALE * widest:
        return whole
    return max(LEGIBLE_SCALE * widest, min(widest, MOST_PARTS * LONGEST_SIDE / height))


def _store(picture: "Image.Image", was_png: bool, folder: Path) -> Path:
    from PIL import Image

    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    for kind in ("png", "jpeg") if was_png else ("jpeg",):
        flat.save(encoded := io.BytesIO(), kind, quality=80)
        if encoded.tell() <= LARGEST_PNG:
            break
    folder.mkdir(exist_ok=True)
    earlier = sorted(folder.glob("[0-9]*.*"), key=lambda path: int(path.stem))
    for old in earlier[: 1 - MOST_KEPT]:
        old.unlink()
    path = folder / f"{int(earlier[-1].stem) + 1 if earlier else 1}.{kind}"
    path.write_bytes(encoded.getvalue())
    return path


def named_in(output: str, folder: Path) -> list[Shown]:
    line = rf"^\[bimode\] Image, (\d{{1,4}}) by (\d{{1,4}}): ({re.escape(str(folder))}/\d+\.(?:png|jpeg))"
    found = (
        Shown(Path(path), int(width), int(height)) for width, height, path in re.findall(line, output, re.M)
    )
    return [each for each in dict.fromkeys(found) if each.path.is_file()]
