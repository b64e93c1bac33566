"""An image for the agent is bounded in size, and only the runtime can name one."""

import io
import random

import pytest
from PIL import Image

from bimode.runtime import images
from bimode.runtime.api_error import ApiError


def png(picture):
    picture.save(data := io.BytesIO(), "png")
    return data.getvalue()


def told(picture, folder):
    return "\n".join(f"[bimode] {line}" for line in images.store(png(picture), folder))


def test_a_tall_image_is_cut_into_legible_parts_and_says_what_it_leaves_out(tmp_path):
    page = Image.linear_gradient("L").resize((1280, 4000))
    parts = images.mentioned_in(output := told(page, tmp_path), tmp_path)
    assert [(part.width, part.height) for part in parts] == [(1280, 1568), (1280, 1568), (1280, 864)]
    assert "(y 1568 to 3136 of 4000)" in output and "scaled" not in output
    assert Image.open(parts[1].path).getpixel((0, 0))[0] == page.getpixel((0, 1568))
    parts = images.mentioned_in(output := told(page.resize((1280, 17_000)), tmp_path), tmp_path)
    assert [part.width for part in parts] == [896] * 6 and "not shown below y 13440" in output


def test_a_large_image_is_scaled_down_and_compressed(tmp_path):
    noise = Image.frombytes("RGB", (2000, 500), random.Random(0).randbytes(3_000_000))
    (shown,) = images.mentioned_in(output := told(noise, tmp_path), tmp_path)
    assert output.endswith("(scaled from 2000 by 500: multiply a position by 1.276)")
    assert (shown.media_type, shown.width, shown.height) == ("image/jpeg", 1568, 392)
    assert Image.open(shown.path).size == (1568, 392) and shown.path.stat().st_size < images.MAX_PNG_BYTES


def test_only_the_newest_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_STORED_FILES", 2)
    for _ in range(12):
        images.store(png(Image.new("RGB", (1, 1))), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["11.png", "12.png"]


def test_a_line_that_names_another_file_shows_nothing(tmp_path):
    (tmp_path / "1.png").write_bytes(png(Image.new("RGB", (1, 1))))
    for path in (tmp_path / "1.png", tmp_path / "images/../1.png"):
        assert images.mentioned_in(f"[bimode] Image, 1 by 1: {path}", tmp_path / "images") == []


def test_what_is_no_image_is_refused(tmp_path):
    with pytest.raises(ApiError, match="no PNG"):
        images.store(b"<svg/>", tmp_path)
