"""Every secret here is made up."""

import random
import string

import pytest

from sythoria_tui.config.known_secrets import KnownSecrets
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import HIDDEN_KEY
from sythoria_tui.workspace.files.ignore import is_secret_name
from tests.support.toolbox import Toolbox

RANDOM = "q7Lm2Vx94TbWe05Z"
HASH = "3b18e512dba79e4c8300dd08aeb37f8e728b8dad"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7" + RANDOM
PASSWORD = "plum-otter-lantern"


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("JWT_SECRET=@", PASSWORD),
        ("      POSTGRES_PASSWORD: @", PASSWORD),
        ("<server><password>@</password></server>", RANDOM),
        ("alias up='curl -u ann:@ -T f'", RANDOM),
        ("ping -p@ && env MYSQL_PASSWORD=@ up", PASSWORD),
        ("+DB_PASSWORD=@ # ours", "Winter2024"),
        ("../api/.env:3:export SESSION_SECRET='@'", "plum otter lantern moss"),
        ("      - MYSQL_PWD=@", PASSWORD),
        ('declare -x GITHUB_TOKEN="@"', HASH),
        ("12\tSECRET_KEY_BASE=@\r", HASH),
        (r'{"text": "A=1\nSTRIPE_KEY=@\nB=2"}', RANDOM),
        ("é 日本 \udc81 password: @", RANDOM),
        ('{"apiKey": "@", "n": 1}', RANDOM),
        ('SECRET_KEY = "@"', "django-insecure-8#k2@x!v9z$q1w"),
        ("aws_secret_access_key = @", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY9z1QKEY"),
        ("//registry.example/:_authToken=@", RANDOM),
        ("machine h login me password @", RANDOM),
        ("GET /v1?access_token=@&page=2", RANDOM),
        ("origin\thttps://me:@{}git.example/a.git (fetch)", RANDOM),
        ("redis://:@{}cache:6379", "hunter2"),
        ("postgres://app:@{}db/shop", "p@ss%2F9word"),
        ("https://@{}git.example/a.git", RANDOM),
        ("extraheader = AUTHORIZATION: basic @", "eC1hY2Nlc3MtdG9rZW46cTdMbTJWeA=="),
        ("found @.", "ghp_" + RANDOM * 2 + "abcd"),
        ("(@)", "sk-" + RANDOM * 3),
        ("id @", "AKIA" + RANDOM.upper()),
        ("@", "xoxb-1234567890-" + RANDOM),
        ("cookie: s=@;", f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}"),
        ("+-----BEGIN RSA PRIVATE KEY-----\n+@\n+@\n+-----END RSA PRIVATE KEY-----\n+next", KEY_LINE),
        ("a.txt:1:-----BEGIN PRIVATE KEY-----\r\na.txt:2:@\r\n", KEY_LINE),
        (r'"-----BEGIN PRIVATE KEY-----\n@\n@\n-----END PRIVATE KEY-----\n"', KEY_LINE),
    ],
)
def test_a_secrets_shape_is_hidden_and_nothing_around_it(form, secret):
    text, shown = (each.join(part.replace("{}", "@") for part in form.split("@")) for each in (secret, HIDDEN_KEY))
    assert Secrets().hidden(text) == shown == Secrets().hidden(shown)


@pytest.mark.parametrize(
    "text",
    [
        f"GIT_COMMIT={HASH} CACHE_KEY={HASH} Revert the token {HASH}",
        "POSTGRES_PASSWORD=postgres SECRET_KEY=changeme DB_PASS=abc123 MAX_TOKENS=40960000 AUTH_TOKEN=development",
        "API_KEY=your-api-key-goes-here\nJWT_SECRET=super-secret-jwt-key-123\nGH_TOKEN=ghp_" + "x" * 36,
        'TOKEN=$(cat file) SECRET="${APP_SECRET:-none}" PASSWORD=$DB_PASSWORD API_KEY=<paste it> TOKEN={{ vault }}',
        'SECRET_KEY = os.environ["SECRET_KEY"]\nf(SECRET_KEY=get_random_secret_key(), API_KEY=settings.API_KEY)',
        "password = request.form.password\ntoken=next_page_token,\nprivate_key: PKCS7PrivateKeyTypes",
        "TOKEN_URL=https://auth.example/oauth2/v1 PASSWORD_FILE=/run/secrets/db TOKEN=/var/run/token",
        'PASSWORD_FIELD = "password_confirmation"\nTOKEN_TYPE=refresh_token_rotating',
        "postgres://user:password@localhost git@host:a/b ssh://git@host:22/a http://host:8080/@scope",
        "https://${USER}:${TOKEN}@host f'https://{user}:{password}@{host}' scikit sk-learn-compatible-estimators",
        'HEADER = "-----BEGIN PRIVATE KEY-----"\nFOOTER = b"-----END PRIVATE KEY-----"',
        "Basic authentication and Bearer authorization-header",
    ],
)
def test_ordinary_text_stays(text):
    assert Secrets().hidden(text) == text


def test_random_values_of_any_alphabet_are_hidden():
    pick = random.Random(5)
    for alphabet in (string.hexdigits[:16], string.ascii_letters + string.digits + "+/", string.ascii_letters + "-_"):
        for _ in range(300):
            value = "".join(pick.choices(alphabet, k=pick.randrange(24, 65)))
            assert Secrets().hidden(f"APP_SECRET={value}\n") == f"APP_SECRET={HIDDEN_KEY}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_values_of_variables_and_protected_files_are_known(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("DEPLOY_TOKEN", "moss-heron-quartz")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:f%2Fx9-k2Lq@db/shop")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "sometimes-and-never")
    lines = [
        f"DB_PASSWORD = {PASSWORD} # live",
        "APP=shopfront-of-ours",
        "PASS=postgres",
        "DB=shop_2024",
        "DB_PASS=shop_2024",
        "TOKEN=responsibilities",
        'secret: "ö \\"k9\\" 77 zz"',
    ]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode(encoding))
    (tmp_path / ".pgpass").write_bytes("db:5432:*:me:fern-walrus-tide".encode(encoding))
    (known := KnownSecrets()).learn(str(tmp_path / name) for name in (".env", ".pgpass", "gone"))
    hidden = Secrets(values=known.values).hidden
    for value in ("moss-heron-quartz", "f/x9-k2Lq", "f%2Fx9-k2Lq", PASSWORD, 'ö "k9" 77 zz', "fern-walrus-tide"):
        assert hidden(f"<{value}>") == f"<{HIDDEN_KEY}>"
    assert hidden(plain := "shopfront-of-ours postgres sometimes-and-never shop_2024 responsibilities") == plain


def test_which_names_are_protected():
    assert all(map(is_secret_name, ["prod.env", ".npmrc", "Staging.ENV", ".netrc", "terraform.tfstate"]))
    assert not any(map(is_secret_name, ["example.env", "app.sample.env", "vite.env.d.ts", "env", "npmrc.md"]))
    assert not is_secret_name("py311.env", is_folder=True)


async def test_a_hidden_value_survives_edits_and_rewrites(tmp_path):
    box = Toolbox(tmp_path)
    text = "url: postgres://app:{}@db\r\nenv:\r\n  - JWT_SECRET={}\r\nport: 1\r\n"
    path = box.put("compose.yml", text.format(RANDOM, PASSWORD))
    shown = text.format(HIDDEN_KEY, HIDDEN_KEY).replace("\r", "")
    await box.call("write_file", path="compose.yml", content=shown.replace("@db", "@host").replace("1", "2"))
    edited = await box.call(
        "edit_file", path="compose.yml", old=f"- JWT_SECRET={HIDDEN_KEY}", new=f"- A_SECRET={HIDDEN_KEY}"
    )
    assert PASSWORD not in edited.text + edited.diff
    with pytest.raises(ToolError, match="cannot be copied"):
        await box.call("write_file", path="copy.yml", content=shown)
    wanted = text.replace("@db", "@host").replace("1", "2").replace("JWT", "A")
    assert path.read_bytes().decode() == wanted.format(RANDOM, PASSWORD)
    await box.call("edit_file", path="compose.yml", old=PASSWORD, new="${SECRET}", replace_all=True)
    assert path.read_bytes().decode() == wanted.format(RANDOM, "${SECRET}")


def test_a_long_output_that_has_passed_is_still_judged_by_what_follows_and_by_new_values():
    hidden = Secrets().hidden
    output = hidden(f"moss-heron-quartz JWT_SECRET={RANDOM}\n" + "line\n" * 10_000 + "DB_PASSWORD=")
    assert RANDOM not in output and hidden(f"{output}\n[exit code 0]") == f"{output}\n[exit code 0]"
    assert hidden(output + PASSWORD) == output + HIDDEN_KEY
    assert "heron" not in Secrets(values=frozenset({"moss-heron-quartz"})).hidden(output)


@pytest.mark.parametrize("noise", ["secret ", "sk-", "://", "Bearer ", "eyJ "])
def test_a_secret_is_found_after_many_false_signs(noise):
    for form in ("password: {}", "token {}", "x sk-{0}{0}", "a://me:{}@db", "Bearer {0}{0}"):
        assert RANDOM not in Secrets().hidden(f"{noise * 500}\n{form.format(RANDOM)}\n{noise * 500}")


def test_what_only_stands_where_a_password_might_stays():
    text = "PublicKeyToken=b77a5c561934e089 run -u www-data:www-data\nAPI_TOKEN: SecretStringField\ntoken->u8Len2x3y4z"
    assert Secrets().hidden(text) == text
