"""The output cap."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bimode.runtime.output import OutputCap


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("abé\n", max_size=30)), st.integers(2, 60))
def test_however_text_is_split_its_head_and_tail_are_kept(pieces, limit):
    passed = []
    cap = OutputCap(limit, lambda stream, text: passed.append(text))
    for piece in pieces:
        cap.write(1, piece)
    cap.finish()
    whole, tail = "".join(pieces), limit // 2
    cut = (
        f"{whole[: limit - tail]}\n[... {len(whole) - limit:,} characters of output cut ...]\n{whole[-tail:]}"
    )
    assert "".join(passed) == (whole if len(whole) <= limit else cut)
