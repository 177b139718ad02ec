import random

import pytest

from sythoria_tui.workspace.files.text import NotText, decode, reading_of


@pytest.mark.parametrize("legacy", ["windows-1252", "gbk", "koi8-r"])
def test_any_bytes_are_utf_8_or_the_legacy_encoding_and_can_be_saved_again(legacy):
    pick = random.Random(5)
    for _ in range(1000):
        data = bytes(pick.choices(b"ab \n\x01\x1b\x81\xe9\xc3\xa9\xff\x93", k=pick.randrange(12)))
        reading = reading_of(data, legacy)
        assert reading.codec == ("utf-8" if data.decode(errors="ignore").encode() == data else legacy)
        assert reading.encoded(reading.text) == data


@pytest.mark.parametrize("legacy", ["klingon", "base64"])
def test_a_legacy_encoding_that_is_none_is_named(legacy):
    with pytest.raises(NotText, match=f"legacy_encoding .{legacy}"):
        decode(b"caf\xe9", legacy)


@pytest.mark.parametrize("data", [b"\x89PNG\0\0", "text".encode("utf-16-le")])
def test_bytes_with_a_nul_are_not_text(data):
    with pytest.raises(NotText, match="save it as UTF-8"):
        decode(data)
