import pytest

from sythoria_tui.config.permissions import Attempt, parse_rule
from tests.support.setup_files import write


@pytest.mark.parametrize(
    ("rule", "command", "covered"),
    [
        ("Bash(git push:*)", "git push", True),
        ("Bash(git push *)", "make && git  'push' origin", True),
        ("Bash(rm *)", "echo $(sudo /bin/rm -r x)", True),
        ("Bash(rm *)", "A=1 bash -lc 'rm x'", True),
        ("Bash(rm *)", "rmdir x", False),
        ("Bash(rm *)", "echo 'rm x'", False),
        ("Bash(git push *)", "git -C . -c a.b=c --no-pager push origin", True),
        ("Bash(git push *)", "git --no-pager log push", False),
        ("Bash(git push --force *)", "git push origin main --force", True),
        ("Bash(git push --force *)", "git push origin main", False),
        ("Bash(kubectl delete *)", "kubectl -n shop --context=a delete pod x", True),
        ("Bash(pip install *)", "uv run python3 -m pip install x", True),
        ("Bash(rm *)", "find . -name x -exec rm {} +", True),
        ("Bash(rm *)", "bash -e <<END\nrm x\nEND", True),
        ("Bash(rm *)", "cat <<END\nrm x\nEND", False),
        ("Bash(make)", "make test", False),
        ("Bash", "anything", True),
        ("Edit", "anything", False),
    ],
)
def test_a_command_rule_sees_every_part_of_a_line(project, rule, command, covered):
    assert parse_rule(rule, "", project, project).covers(Attempt("shell", {"command": command}, project)) == covered


@pytest.mark.parametrize(
    ("rule", "tool", "path", "covered"),
    [
        ("Read(*.pem)", "read_file", "a/b/c.pem", True),
        ("Read(./secrets)", "grep", "secrets/a/b", True),
        ("Read(./secrets/**)", "edit_file", "secrets/a", True),
        ("Read(./secrets/**)", "read_file", "src/secrets/a", False),
        ("Edit(/docs/**)", "write_file", "docs/a.md", True),
        ("Edit(/docs/**)", "read_file", "docs/a.md", False),
    ],
)
def test_a_path_rule_matches_as_in_a_gitignore(project, rule, tool, path, covered):
    attempt = Attempt(tool, {"path": path}, project, (project / path,))
    assert parse_rule(rule, "", project, project).covers(attempt) == covered


@pytest.mark.parametrize(
    ("rule", "tool", "arguments", "covered"),
    [
        ("WebFetch(domain:*.a.test)", "web_fetch", {"url": "https://B.a.test.:8/x"}, True),
        ("WebFetch(domain:a.test)", "web_fetch", {"url": "https://b.test/a.test"}, False),
        ("Bash(run_in_background:true)", "shell", {"command": "ls", "background": True}, True),
        ("Bash(run_in_background:true)", "shell", {"command": "ls"}, False),
        ("Bash(timeout:*)", "shell", {"command": "ls", "timeout": 5}, False),
        ("Bash(git commit:*)", "commit", {"message": "Mend"}, True),
        ("mcp__db__query(sql:*DROP *)", "db__query", {"sql": "BEGIN; DROP TABLE a"}, True),
        ("mcp__*__delete_*", "shop__delete_all", {}, True),
        ("Skill(deploy *)", "skill", {"name": "ops:deploy", "args": "prod"}, True),
        ("Agent(Explore)", "task", {"prompt": ""}, True),
        ("mcp__shop", "shop__stock", {}, True),
        ("mcp__shop", "shopping__stock", {}, False),
        ("Agent(auditor)", "start_subagents", {"subagents": [{"role": "Auditor", "prompt": ""}]}, True),
    ],
)
def test_other_tools_are_named_as_claude_code_names_them(project, rule, tool, arguments, covered):
    assert parse_rule(rule, "", project, project).covers(Attempt(tool, arguments, project)) == covered


@pytest.mark.parametrize("rule", ["mcp__my.shop__orders.purge", "mcp__my_shop__orders_purge", "mcp__my_shop"])
def test_a_tool_that_we_renamed_is_known_by_its_own_name(project, rule):
    attempt = Attempt("my_shop__orders_purge_1a2b3c", {}, project, full_name="my.shop__orders.purge")
    assert parse_rule(rule, "", project, project).covers(attempt)


EDIT, READ = "Edit(/db/migrations/**)", "Read(~/private/**)"


@pytest.mark.parametrize(
    ("rule", "command", "covered"),
    [
        (EDIT, "sed -i s/a/b/ db/migrations/1.sql", True),
        (EDIT, "cd db && echo x >> migrations/2.sql", True),
        (EDIT, "date | tee db/*/1.sql", True),
        (EDIT, "cp app.py db/migrations", True),
        (EDIT, "mv db old", True),
        (EDIT, "rm -rf .", True),
        (EDIT, "git -C db rm migrations/1.sql", True),
        (EDIT, "D=db/migrations; dd if=app.py of=$D/1.sql", True),
        (EDIT, """python3 -c 'open("db/migrations/1.sql", "w")'""", True),
        (EDIT, "echo x > link/1.sql", True),
        (EDIT, "sed -n 1p db/migrations/1.sql > out; cp db/migrations/1.sql copy.sql; grep -r a .", False),
        (EDIT, "mv app.py db/; touch db/seed.sql; git add db/migrations 2>&1", False),
        (READ, "grep -rI pin ~", True),
        (READ, 'cut -c2 "$HOME/private/bank.txt"', True),
        (READ, "tar czf all.tgz ~", True),
        (READ, "echo 0 > ~/private/bank.txt", True),
        (READ, "grep -r pin ~ --exclude-dir=private; grep -r --include '*.py' pin ~; ls ~/private; grep -r a", False),
        ("Read({home}/private/**)", "cat ~/private/bank.txt", True),
        ("Read(*.sql)", "rg create", True),
        ("Read(*.pem)", "rg create", False),
    ],
)
def test_a_path_rule_covers_the_files_that_a_command_names(project, home, rule, command, covered):
    write(project / "db/migrations/1.sql", "create")
    write(home / "private/bank.txt", "pin")
    (project / "link").symlink_to("db/migrations")
    parsed = parse_rule(rule.format(home=home), "", project, project)
    assert parsed.covers_files_of(command, project, confined=False) == covered
