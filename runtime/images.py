"""Images for the agent to look at. Each is kept as a file, and a line of output names it.

A tool that can pass on images reads those lines. Only a file in the daemon's own folder counts, so no
page can write a line that has another file sent to a model.
"""

import io
import re
from pathlib import Path
from typing import Literal, NamedTuple

from .home import Home
from .mistake import Mistake

MAX_INPUT_BYTES = 20_000_000
LONGEST_SIDE = 1568
"""Providers scale a larger image down themselves."""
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


def keep(data: bytes, folder: Path) -> str:
    """Bound an image's size and store it. Returns the words that name it."""
    from PIL import Image

    if len(data) > MAX_INPUT_BYTES:
        raise Mistake(f"An image may have at most {MAX_INPUT_BYTES:,} bytes.")
    try:
        picture = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        was_png = picture.format == "PNG"
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Mistake("That is no PNG, JPEG, GIF or WebP image that can be read.") from error
    for kind in ("png", "jpeg") if was_png else ("jpeg",):
        flat.convert("RGB").save(encoded := io.BytesIO(), kind, quality=80)
        if encoded.tell() <= LARGEST_PNG:
            break
    folder.mkdir(exist_ok=True)
    earlier = sorted(folder.glob("[0-9]*.*"), key=lambda path: int(path.stem))
    for old in earlier[: 1 - MOST_KEPT]:
        old.unlink()
    path = folder / f"{int(earlier[-1].stem) + 1 if earlier else 1}.{kind}"
    path.write_bytes(encoded.getvalue())
    return f"Image, {flat.width} by {flat.height}: {path}"


def named_in(output: str, folder: Path) -> list[Shown]:
    line = rf"^\[bimode\] Image, (\d{{1,4}}) by (\d{{1,4}}): ({re.escape(str(folder))}/\d+\.(?:png|jpeg))"
    found = (
        Shown(Path(path), int(width), int(height)) for width, height, path in re.findall(line, output, re.M)
    )
    return [each for each in dict.fromkeys(found) if each.path.is_file()]
