import os
import subprocess
import sys
import time

import pytest

from sythoria_tui.features.goal.swap import Content, Swap, recover

OLD = {"tests/test_a.py": Content(b"old", 0o100644), "gone/run.sh": Content(b"exit 1", 0o100755), "conftest.py": None}
SWAPPING = f"""import sys, time
from pathlib import Path
from sythoria_tui.features.goal.swap import Content, Swap
(swap := Swap(Path(sys.argv[1]))).begin(Path(sys.argv[2]), {OLD!r})
print(swap._guardian.pid, flush=True)
time.sleep(60)
"""


def files(root):
    return {str(p.relative_to(root)): p.is_file() and p.read_bytes() for p in root.rglob("*") if p.name != "app.py"}


@pytest.fixture
def models(project):
    (project / "tests").mkdir()
    (project / "tests/test_a.py").write_text("new")
    (project / "conftest.py").write_text("skip")
    return files(project)


def test_the_old_files_stand_in_and_the_models_come_back(project, home, models):
    (swap := Swap(home)).begin(project, OLD)
    assert files(project) == {"tests": False, "tests/test_a.py": b"old", "gone": False, "gone/run.sh": b"exit 1"}
    assert os.access(project / "gone/run.sh", os.X_OK)
    assert recover(home) == [] and not (project / "conftest.py").exists()  # it is left alone while its owner lives
    assert (swap.end(), files(project), list(home.iterdir())) == ([], models, [])


def test_a_file_that_is_saved_meanwhile_stays_and_the_models_is_kept_beside_it(project, home, models):
    (swap := Swap(home)).begin(project, OLD)
    (project / "tests/test_a.py").write_text("the user's")
    (notice,) = swap.end()
    assert "test_a.py.sythoria-kept" in notice
    assert files(project) == models | {"tests/test_a.py": b"the user's", "tests/test_a.py.sythoria-kept": b"new"}


def test_nothing_is_written_through_a_link(project, home, tmp_path, models):
    (outside := tmp_path / "outside").mkdir()
    (project / "gone").symlink_to(outside)
    with pytest.raises(OSError, match="gone is no longer a folder"):
        (swap := Swap(home)).begin(project, OLD)
    assert (swap.end(), files(outside), files(project)) == ([], {}, models | {"gone": False})


@pytest.mark.parametrize("power_cut", [False, True])
def test_the_models_files_come_back_after_a_kill(project, home, models, power_cut):
    with subprocess.Popen([sys.executable, "-c", SWAPPING, home, project], stdout=subprocess.PIPE) as process:
        guardian = int(process.stdout.readline())
        assert files(project) != models
        if power_cut:
            os.kill(guardian, 9)
        process.kill()
    if power_cut:
        assert recover(home) == []
    deadline = time.monotonic() + 30
    while list(home.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert files(project) == models
