"""What a confined command may not learn from the home folder and the environment."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.secrets import secrecy
from sythoria_tui.folders import config_folder, data_folder
from sythoria_tui.workspace.setup.setup_files import claude_folder

_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .env .git-credentials .password-store .pki .vault-token .s3cfg
    .boto .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .authinfo .cargo/credentials .cargo/credentials.toml
    .gem/credentials .m2/settings.xml .gradle/gradle.properties .composer/auth.json .terraformrc
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .kaggle .huggingface/token .cache/huggingface/token
    .cache/huggingface/stored_tokens .claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
    .ollama/id_ed25519 .bash_history .zsh_history .python_history .psql_history .mysql_history .mozilla .thunderbird
    snap/firefox snap/chromium .var/app
"""
_IN_CONFIG = """
    gh hub glab-cli gcloud git/credentials github-copilot op doctl rclone sops age containers/auth.json
    pypoetry/auth.toml google-chrome chromium BraveSoftware microsoft-edge mozilla
"""
_IN_DATA = "keyrings kwalletd python_keyring fish/fish_history opencode/auth.json uv/credentials"
_IN_RUNTIME = "containers/auth.json keyring gnupg sythoria"
_IN_SYSTEM = "etc/shadow etc/shadow- etc/gshadow etc/ssl/private run/secrets run/credentials"
_NAMED_BY = """
    KUBECONFIG GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE GNUPGHOME NETRC DOCKER_CONFIG KRB5CCNAME
    GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR PGPASSFILE PASSWORD_STORE_DIR
"""
_SECRET_VARIABLE = lazy_re(
    r"(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT|(?:API|ACCESS|PRIVATE)_?KEY)(?:_|$)|^PGPASSWORD$",
    re.IGNORECASE,
)


def credential_paths() -> list[Path]:
    """Those that exist and could be read, with links resolved."""
    home = os.path.expanduser("~")
    tables = [
        (home, _IN_HOME),
        (f"{home}/.config", _IN_CONFIG),
        (f"{home}/.local/share", _IN_DATA),
        (os.environ.get("XDG_CONFIG_HOME"), _IN_CONFIG),
        (os.environ.get("XDG_DATA_HOME"), _IN_DATA),
        (os.environ.get("XDG_RUNTIME_DIR"), _IN_RUNTIME),
        (str(claude_folder()), ".credentials.json .claude.json"),
        ("/", _IN_SYSTEM),
    ]
    paths = [os.path.join(folder, name) for folder, names in tables if folder for name in names.split()]
    paths += [path for name in _NAMED_BY.split() for path in os.environ.get(name, "").split(os.pathsep)]
    paths += [str(config_folder()), str(data_folder())]
    found = (path for path in paths if os.access(path, os.R_OK) and (os.path.isfile(path) or os.path.isdir(path)))
    return [Path(os.path.realpath(path)) for path in found]


def without_credentials(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if not _SECRET_VARIABLE.search(name) and secrecy(name) != "sure"
    }
