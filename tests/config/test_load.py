import pytest

from sythoria_tui.config.load import config_file, load_settings, update_config
from sythoria_tui.domain.errors import UsageError

CLEAN = '# Café\nmodel = "modèle"\nmax_steps = 5\n\n[mcp.git]\ncommand = "git-server"\n'


def save(data):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_bytes(data.encode() if isinstance(data, str) else data)


def test_flags_outrank_variables_and_those_the_file(monkeypatch):
    save('model = "file"\nmode = "plan"\nmax_steps = 5\n')
    monkeypatch.setenv("SYTHORIA_MODEL", "variable")
    monkeypatch.setenv("SYTHORIA_MODE", " Agent ")
    settings, sources = load_settings({"model": "flag"})
    assert (settings.model, settings.mode, settings.max_steps) == ("flag", "agent", 5)
    assert sources == {"model": "--model", "mode": "SYTHORIA_MODE", "max_steps": str(config_file())}


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
async def test_a_file_as_people_save_it_reads_and_updates_like_a_clean_one(encoding, ending):
    save(CLEAN)
    clean = load_settings({})
    save(CLEAN.replace("\n", ending).encode(encoding))
    assert load_settings({}) == clean
    await update_config(lambda config: config.update(theme="light"))
    assert (load_settings({}).settings.theme, load_settings({}).settings.mcp) == ("light", clean.settings.mcp)
    assert config_file().read_text().startswith("# Café")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("modell = 'x'", "Did you mean model?"),
        ("Model = 'x'", "Did you mean model?"),
        ("model = “x”", "plain quotes"),
        ("max_steps = 0", "max_steps"),
        ("token_budget = 'lots'", "a whole number, got text"),
        ("compaction = 'fast'", "agentic, basic, off"),
        ("[mcp.a]\ncomand = 'x'", "comand"),
        ("model = " + "[" * 5000, "nested too deeply"),
        ("#" * 2_000_000, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_cause(text, cause):
    save(text)
    with pytest.raises(UsageError) as refusal:
        load_settings({})
    assert cause in str(refusal.value)
    assert str(config_file()) in str(refusal.value)


@pytest.mark.parametrize("flags", [{"provider": "openai"}, {"base_url": "http://other.example/v1"}])
def test_what_was_said_of_one_endpoint_does_not_hold_for_another(flags):
    save('provider = "vllm"\nbase_url = "http://gpu.example/v1"\nkey_env = "GPU_KEY"\n')
    settings, _ = load_settings(flags)
    assert (settings.provider, settings.base_url, settings.key_env) == (
        flags.get("provider"),
        flags.get("base_url"),
        None,
    )


def test_a_projects_own_config_sets_nothing(project, monkeypatch):
    (project / "config.toml").write_text("yes = true")
    monkeypatch.chdir(project)
    assert load_settings({}).sources == {}


def test_a_file_that_is_not_unicode_is_read_in_the_encoding_that_it_names():
    save('legacy_encoding = "cp1251"\nadd_dirs = ["Общее"]\n'.encode("cp1251"))
    assert load_settings({}).settings.add_dirs == ("Общее",)
