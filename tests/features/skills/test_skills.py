import pytest

from sythoria_tui.context.tokens import count
from sythoria_tui.protocol.requests import Commands, Suggest
from tests.support.model_server import by_prompt, calls, script
from tests.support.sessions import chatting, prose, starts
from tests.support.setup_files import agent, markdown, skill, write


@pytest.fixture
def settings(server):
    return server.settings(user_setup=True)


async def test_a_skill_is_listed_then_loaded_and_only_then_is_its_folder_readable(project, server, settings, home):
    steps = write(
        skill(home, "release", "Tag it in lavender.", "Use when: cutting a release").with_name("a.md"), "Sign."
    )
    read = calls("read_file", path=str(steps))
    server.respond = script(read, calls("skill", name="release"), read)
    async with chatting(project, settings) as chat:
        await chat.send("Ship it.")
    assert "- release: Use when: cutting a release" in server.requests[0].text
    refused, loaded, page = server.requests[-1].said("tool")
    assert "outside the project" in refused
    assert "lavender" in loaded
    assert "Sign." in page


async def test_many_skills_keep_to_their_share_and_are_found_by_search(project, server):
    for n in range(181):
        skill(project, f"job-{n}", f"Body {n}.", "Use for kestrels" if n == 99 else prose(n, 40))
    server.window, server.respond = 8192, script(calls("skill", name="kestrel"), calls("skill", name="job-99"))
    async with chatting(project, server.settings(user_setup=True)) as chat:
        await chat.send("Go.")
    system = server.requests[0].said("system")[0]
    assert count(system[system.index("Skills.") :]) <= 8192 * 0.02
    found, loaded = server.requests[-1].said("tool")
    assert found.endswith("- job-99: Use for kestrels")
    assert "Body 99." in loaded


async def test_a_long_skill_is_sent_whole_in_a_small_window(project, server):
    skill(project, "long", body := prose(1, 2000))
    server.window, server.respond = 8192, script(calls("skill", name="long"))
    async with chatting(project, server.settings(user_setup=True)) as chat:
        await chat.send("Go.")
    assert body in server.requests[-1].last


async def test_a_skill_in_use_outlives_compaction_and_a_restart(project, server, settings):
    skill(project, "release", "Tag it in lavender.")
    server.respond = script(calls("skill", name="release"), prose(1, 400))
    async with chatting(project, settings) as chat:
        await chat.send("Ship it.")
    async with chatting(project, settings, resume="latest") as chat:
        await chat.send(":compact")
        await chat.send("Go on.")
    assert not server.requests[-1].said("tool")
    assert "Tag it in lavender." in server.requests[-1].text


@pytest.mark.parametrize(
    ("body", "typed", "sent"),
    [
        ("Review $ARGUMENTS now.", "/review a  b", "Review a  b now."),
        ("From $0 to $1.", ':review "a b" c', "From a b to c."),
        ("Review it.", "/review it's fine", "Review it.\n\nARGUMENTS: it's fine"),
        ("It costs $1.50 or $100.", "/Review", "It costs $1.50 or $100."),
        ("Say $ARGUMENTS", "/review !`touch made` $0", "Say !`touch made` $0"),
    ],
)
async def test_a_command_takes_its_arguments_as_text(project, server, settings, body, typed, sent):
    write(project / ".claude/commands/review.md", body)
    async with chatting(project, settings) as chat:
        await chat.send(typed)
    assert f">\n{sent}\n<" in server.requests[0].text
    assert "skill" not in server.requests[0].defined


async def test_inline_shell_waits_for_trust_and_never_reads_an_argument_as_code(project, server, settings):
    write(project / ".claude/commands/show.md", 'It says: !`touch ran; echo "$ARGUMENTS"`\nSee @app.py')
    async with chatting(project, settings) as chat:
        assert "trust" in await chat.send("/show one")
        assert not (project / "ran").exists()
        await chat.send(":trust")
        await chat.send("/show $(touch made)")
    assert "It says: $(touch made)" in server.requests[-1].last
    assert "return a - b" in server.requests[-1].last
    assert (project / "ran").exists()
    assert not (project / "made").exists()


async def test_in_plan_mode_the_model_cannot_run_a_skills_inline_shell(project, server):
    skill(project, "status", "Now: !`touch ran`")
    server.respond = script(calls("skill", name="status"))
    async with chatting(project, server.settings(user_setup=True, trust=True, mode="plan")) as chat:
        await chat.send("Go.")
    assert "was not run" in server.requests[-1].last
    assert not (project / "ran").exists()


async def test_clashes_go_to_us_and_then_to_the_project(project, server, settings, home):
    skill(home, "release", "The user's.")
    skill(project, "release", "The project's.")
    write(project / ".claude/commands/usage.md", "Not ours.")
    write(project / ".claude/commands/git/compact2.md", "Nested.")
    async with chatting(project, settings) as chat:
        assert "Rename .claude/commands/usage.md" in await chat.send("/release")
        for typed in ("/usage", "/git:compact2"):
            await chat.send(typed)
        assert "Did you mean /release?" in await chat.refused("/relaese")
        assert [each.text for each in await chat.ask(Suggest("/rel"))] == ["release "]
        assert {"release", "trust"} <= {each.name for each in await chat.ask(Commands())}
        assert "/release" in await chat.send(":help")
    assert len(server.requests) == 2
    assert "The project's." in server.requests[0].text
    assert "Nested." in server.requests[1].last


async def test_a_broken_file_is_named_once_and_costs_only_itself(project, server, settings, tmp_path):
    write(project / ".claude/skills/open/SKILL.md", "---\nname: open\nNo end.")
    write(
        project / ".claude/skills/fine/SKILL.md",
        b"\xef\xbb\xbf---\r\nname: fine\r\ndescription: >\r\n  Fine\r\n---\r\nDo.",
    )
    (project / ".claude/skills/away").symlink_to(skill(tmp_path, "away", "Private.", "Private").parent)
    async with chatting(project, settings) as chat:
        first, second = await chat.send("One."), await chat.send("Two.")
    assert "open/SKILL.md is skipped: its front matter has no closing ---" in first
    assert "away/SKILL.md is skipped: it leads outside the repository" in first
    assert "skipped" not in second
    assert "- fine: Fine" in server.requests[0].text
    assert "Private" not in server.requests[0].text


async def test_who_may_call_a_skill_is_honoured(project, server, settings):
    skill(project, "deploy", "Push it.", disable_model_invocation="true")
    skill(project, "lore", "Know it.", user_invocable="false")
    server.respond = script(calls("skill", name="deploy"))
    async with chatting(project, settings) as chat:
        await chat.refused(":lore")
        await chat.send("Go.")
    assert "deploy" not in server.requests[0].text
    assert server.requests[-1].last == "Only the user can call up /deploy."


async def test_a_host_gets_none_of_it_unasked(project, server):
    skill(project, "release", "Lavender.")
    write(project / "CLAUDE.md", "@more.md")
    for name in ("more.md", "CLAUDE.local.md", ".claude/rules/a.md"):
        write(project / name, "Lavender.")
    async with chatting(project, server.settings()) as chat:
        await chat.send("/release")
    assert "Lavender" not in server.requests[0].text
    assert "skill" not in server.requests[0].defined


@pytest.mark.parametrize(("model", "used"), [("haiku", "scripted"), ("inherit", "scripted"), ("small-1", "small-1")])
async def test_an_agent_file_shapes_a_subagent_and_only_narrows(project, server, settings, model, used):
    agent(project, "auditor", "You distrust locks.", tools="Read, Bash, Edit", model=model)
    server.respond = by_prompt({"Go": script(starts("auditor"), calls("wait_subagents")), "Be": script()})
    async with chatting(project, settings) as chat:
        await chat.send("Go.")
    child = next(seen for seen in server.requests if "Be auditor" in seen.said("user")[0])
    assert "- auditor: Has a role" in server.requests[0].text
    assert "You distrust locks." in child.said("system")[0]
    assert (set(child.defined), child.model) == ({"read_file", "recall"}, used)


async def test_an_agent_can_be_a_specialist_or_be_called_by_name(project, server, settings):
    write(project / ".claude/agents/x.md", markdown("You distrust locks.", name="auditor", disallowedTools="Grep"))
    async with chatting(project, settings) as chat:
        await chat.send("/auditor Look at a | b")
        await chat.reaches("auditor", "done")
        await chat.send(":team start Crew || Auditor | Look.")
        await chat.reaches("Auditor", "done")
    task, specialist = server.requests[0], server.requests[-1]
    assert task.last == "Look at a | b"
    assert "team" in specialist.defined
    for seen in (task, specialist):
        assert "You distrust locks." in seen.text
        assert "grep" not in seen.defined


async def test_a_skill_in_use_is_not_trimmed_with_old_tool_output(project, server):
    skill(project, "release", f"{prose(1, 150)}\nTag it in lavender.\n{prose(2, 150)}")
    for n in range(5):
        write(project / f"{n}.txt", "\n".join(prose(n + line, 12) for line in range(90)))
    reads = (calls("read_file", path=f"{n}.txt") for n in range(5))
    server.window, server.respond = 8192, script(calls("skill", name="release"), *reads)
    async with chatting(project, server.settings(user_setup=True)) as chat:
        await chat.send("Ship it.")
    assert chat.of("context")
    assert all("Tag it in lavender." in seen.text for seen in server.requests[1:])


async def test_an_argument_may_name_a_file_for_a_command_but_no_secret(project, server):
    write(project / ".claude/commands/review.md", "Review @$0, with !`echo '$1'`.")
    write(project / ".env", "made-up")
    async with chatting(project, server.settings(user_setup=True, trust=True)) as chat:
        await chat.send("/review app.py care")
        assert "protected" in await chat.send("/review .env care")
    assert "Review @app.py, with care." in server.requests[0].last
    assert "return a - b" in server.requests[0].last
    assert "made-up" not in server.requests[1].text


async def test_an_agents_skills_are_filled_in_and_run_nothing(project, server):
    folder = skill(project, "locks", "See ${CLAUDE_SKILL_DIR}/a.md. !`touch ran`").parent
    agent(project, "auditor", "Audit.", skills="locks")
    async with chatting(project, server.settings(user_setup=True, trust=True)) as chat:
        await chat.send("/auditor Look.")
        await chat.reaches("auditor", "done")
    assert f"See {folder}/a.md. [`touch ran` was not run]" in server.requests[0].said("system")[0]


@pytest.mark.parametrize(
    ("args", "runs"), [("T-42 src/a.py", True), (42, True), ("--output=x", False), ("../x", False)]
)
async def test_the_model_passes_arguments_but_only_plain_ones_to_inline_shell_unasked(project, server, args, runs):
    skill(project, "triage", "Ticket <$ARGUMENTS>: !`echo got $ARGUMENTS`")
    server.respond = script(calls("skill", name="kit:triage", args=args))
    async with chatting(project, server.settings(user_setup=True, trust=True)) as chat:
        await chat.send("Go.")
    assert (f"Ticket <{args}>: got {args}" in server.requests[-1].last) == runs
