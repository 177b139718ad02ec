import errno
import os

import pytest

from sythoria_tui.sandbox import hard_links


def test_a_package_keeps_its_old_file_where_the_new_one_finds_no_room(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    (new := tmp_path / "new").write_text("new")
    (old := tmp_path / "old").write_text("old")
    with monkeypatch.context() as disk, pytest.raises(OSError, match="No space"):
        disk.setattr(os, "link", full)
        disk.setattr(hard_links.shutil, "copy2", full)
        hard_links._put(new, old)
    assert old.read_text() == "old"
    for _ in range(2):
        hard_links._put(new, old)
        assert old.read_text() == "new" and sorted(os.listdir(tmp_path)) == ["new", "old"]
