import random
import subprocess

from sythoria_tui.workspace.editing.diff import unified_diff


def test_git_can_apply_the_diffs(tmp_path):
    pick = random.Random(4)
    wanted, patch = {}, ""
    for number in range(200):
        lines = [pick.choice(["a", "b", "", "-- c", "é\u2028", str(line)]) for line in range(pick.randrange(40))]
        before = "\n".join(lines)
        for _ in range(pick.randint(1, 4)):
            at = pick.randint(0, len(lines))
            lines[at : at + pick.randrange(3)] = pick.choices(["a", "new", ""], k=pick.randrange(3))
        if (after := "\n".join(lines)) != before:
            (tmp_path / str(number)).write_bytes(before.encode())
            wanted[str(number)] = after.encode()
            patch += unified_diff(str(number), before, after)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted


def test_a_change_inside_a_huge_line_is_shown_with_its_surroundings():
    line = "x=1;" * 100_000 + "{}" + "y=2;" * 100_000 + "\n"
    diff = unified_diff("min.js", line.format("OLD"), line.format("NEW"))
    assert "x=1;OLDy=2;" in diff and "x=1;NEWy=2;" in diff and len(diff) < 1000


def test_nothing_that_is_added_is_hidden():
    added = "x" * 50_000 + "\n" + "new\n" * 3000
    diff = unified_diff("a", "old\n" * 5000, added)
    assert "".join(line[1:] for line in diff.splitlines(keepends=True)[2:] if line[0] == "+") == added
    assert "3,000 more lines" in diff


def test_scattered_changes_in_a_long_file_stay_apart():
    before = "".join(f"line {number}\n" for number in range(15_000))
    diff = unified_diff("a", before, before.replace("000\n", "000!\n"))
    assert diff.count("\n-line") == diff.count("\n+line") == diff.count("\n@@") == 14
