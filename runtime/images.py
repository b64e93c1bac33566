"""Store images for the agent to look at.

Each image is saved as a file, and a line of output gives its path.

A tool that can send images to a model looks for those lines. It accepts only files in the daemon's image
folder, so a web page cannot forge a line that sends some other file to the model.
"""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from .api_error import ApiError
from .home import Home

if TYPE_CHECKING:
    from PIL import Image

MAX_INPUT_BYTES = 20_000_000
MAX_SIDE_PIXELS = 1568
"""Model providers scale a larger image down anyway."""
MIN_LEGIBLE_SCALE = 0.7
"""A tall image is cut into parts if it would otherwise have to be scaled below this factor."""
MAX_PARTS = 6
MAX_PNG_BYTES = 500_000
MAX_STORED_FILES = 200


class StoredImage(NamedTuple):
    path: Path
    width: int
    height: int

    @property
    def media_type(self) -> Literal["image/png", "image/jpeg"]:
        return "image/png" if self.path.suffix == ".png" else "image/jpeg"


def folder_of(home: Home) -> Path:
    return Path(home.file("images"))


def store(data: bytes, folder: Path) -> list[str]:
    """Save an image in `folder`, scaled down if it is large and cut into parts if it is tall.

    Returns the lines of output that tell the agent the size and the path of each part.
    """
    from PIL import Image

    if len(data) > MAX_INPUT_BYTES:
        raise ApiError(f"An image may have at most {MAX_INPUT_BYTES:,} bytes.")
    try:
        original = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        width, height = original.size
        scale = _scale_for(width, height)
        part_height = round(MAX_SIDE_PIXELS / scale)
        tops = range(0, min(height, MAX_PARTS * part_height), part_height)
        parts = [
            original.crop((0, top, width, min(height, top + part_height))).convert("RGBA") for top in tops
        ]
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ApiError("That is no PNG, JPEG, GIF or WebP image that can be read.") from error
    lines = []
    for top, part in zip(tops, parts, strict=True):
        remarks = []
        if len(parts) > 1:
            remarks.append(f"y {top} to {top + part.height} of {height}")
        if scale < 1:
            remarks.append(f"scaled from {width} by {part.height}: multiply a position by {1 / scale:.3f}")
            part = part.resize([max(1, min(MAX_SIDE_PIXELS, round(side * scale))) for side in part.size])
        path = _store(part, original.format == "PNG", folder)
        line = f"Image, {part.width} by {part.height}: {path}"
        if remarks:
            line += f" ({'; '.join(remarks)})"
        lines.append(line)
    if height > MAX_PARTS * part_height:
        lines.append(
            f"The image is not shown below y {MAX_PARTS * part_height}. Show a screenshot of that part."
        )
    return lines


def _scale_for(width: int, height: int) -> float:
    """Return the factor by which to scale an image down, which is 1 for an image that is small enough."""
    to_fit_whole = min(1, MAX_SIDE_PIXELS / max(width, height))
    to_fit_width = min(1, MAX_SIDE_PIXELS / width)
    smallest_legible = MIN_LEGIBLE_SCALE * to_fit_width
    if to_fit_whole >= smallest_legible:
        return to_fit_whole
    to_fit_all_parts = MAX_PARTS * MAX_SIDE_PIXELS / height
    return max(smallest_legible, min(to_fit_width, to_fit_all_parts))


def _store(picture: "Image.Image", was_png: bool, folder: Path) -> Path:
    """Write a picture to the next numbered file in `folder`, and delete the oldest files beyond the limit."""
    data, extension = _encode(picture, was_png)
    folder.mkdir(exist_ok=True)
    existing = sorted(folder.glob("[0-9]*.*"), key=lambda path: int(path.stem))
    number = int(existing[-1].stem) + 1 if existing else 1
    while len(existing) >= MAX_STORED_FILES:
        existing.pop(0).unlink()
    path = folder / f"{number}.{extension}"
    path.write_bytes(data)
    return path


def _encode(picture: "Image.Image", was_png: bool) -> tuple[bytes, str]:
    """Return a picture's bytes and file extension. A PNG stays one if it is small; all else becomes JPEG."""
    from PIL import Image

    opaque = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    if was_png:
        png = io.BytesIO()
        opaque.save(png, "png")
        if png.tell() <= MAX_PNG_BYTES:
            return png.getvalue(), "png"
    jpeg = io.BytesIO()
    opaque.save(jpeg, "jpeg", quality=80)
    return jpeg.getvalue(), "jpeg"


def mentioned_in(output: str, folder: Path) -> list[StoredImage]:
    """Return the images in `folder` that a call's output mentions, each once and in order."""
    line = rf"^\[bimode\] Image, (\d{{1,4}}) by (\d{{1,4}}): ({re.escape(str(folder))}/\d+\.(?:png|jpeg))"
    images = []
    for width, height, path in re.findall(line, output, re.MULTILINE):
        image = StoredImage(Path(path), int(width), int(height))
        if image not in images and image.path.is_file():
            images.append(image)
    return images
