"""The addresses and headers that people already have in their environment, for the vendors' own tools."""

import os
import re
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.settings import VARIABLE

_ANY_INTERFACE = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # where a server listens, not where it is
_OLLAMA_PORT = 11434
_AZURE_TARGET = lazy_re(r"/openai/(?:deployments/|responses).*|\?api-version=.*")  # as its portal shows an address
_VERTEX_VARIABLES = (
    ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"),
    ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"),
)


def variable(*names: str) -> str:
    """The first that is set, without the quotes that cmd.exe and env files leave on it."""
    return next(filter(None, (os.environ.get(name, "").strip().strip("\"'").strip() for name in names)), "")


def usual_address(provider: str) -> tuple[str, str]:
    """The base URL that the environment gives a preset, if any, and the variable that gives it."""
    name, address = _ADDRESSES.get(provider, ("", str))
    return address(variable(name)), name


def lane_address(host: str, usual: str, is_given: bool) -> str:
    """Where a cloud serves some of its models, if not at its `usual` address. `is_given`: a setting named that."""
    if host == "foundry":  # the same resource, under the name that has Claude
        return re.sub(
            r"^(https://[^/]+)\.(?:openai|cognitiveservices)(?=\.azure\.com(?:/|$))", r"\1.services.ai", usual
        )
    if host == "bedrock_runtime":
        return re.sub(
            r"^https://bedrock-mantle(\.[a-z0-9-]+)\.api\.aws", r"https://bedrock-runtime\1.amazonaws.com", usual
        )
    return "" if is_given else _vertex_at(*(names[::-1] for names in _VERTEX_VARIABLES))


def usual_headers(provider: str) -> dict[str, str]:
    lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines() if provider == "anthropic" else []
    return {name.strip(): value.strip() for name, colon, value in (line.partition(":") for line in lines) if colon}


def with_variables(headers: Mapping[str, str], provider: str) -> dict[str, str]:
    def value_of(found: re.Match[str]) -> str:
        if not (value := variable(found[1])) and found[2] is None:
            raise UsageError(f"A header of provider {provider} uses {found[0]}, which is not set. Set it.")
        return value or found[2]

    return {name: VARIABLE.sub(value_of, value).strip() for name, value in headers.items()}


def _anthropic(base: str) -> str:
    return base and base.rstrip("/").removesuffix("/v1") + "/v1"


def _azure(endpoint: str) -> str:
    resource = "" if endpoint else _host_label("ANTHROPIC_FOUNDRY_RESOURCE", kind="resource")
    endpoint = endpoint or variable("ANTHROPIC_FOUNDRY_BASE_URL") or (resource and f"{resource}.services.ai.azure.com")
    endpoint = _AZURE_TARGET.sub("", endpoint)
    return f"https://{endpoint}" if endpoint and "://" not in endpoint else endpoint


def _ollama(host: str) -> str:
    if host in ("", "ollama.com"):
        return host and f"https://{host}"
    scheme, _, rest = host.rpartition("://")
    place, slash, path = rest.partition("/")
    if place.count(":") > 1 and "[" not in place:
        place = f"[{place}]"
    try:
        url = urlsplit(f"//{place}")
        port = url.port or (None if scheme else _OLLAMA_PORT)
    except ValueError:
        return host  # it is refused as any other bad address is
    name = _ANY_INTERFACE.get(url.hostname or "", url.hostname or "")
    user = place[: place.rfind("@") + 1]
    return f"{scheme or 'http'}://{user}{f'[{name}]' if ':' in name else name}{f':{port}' if port else ''}{slash}{path}"


def _bedrock(_: str) -> str:
    region = _host_label("AWS_REGION", "AWS_DEFAULT_REGION")
    return region and f"https://bedrock-mantle.{region}.api.aws"


def _vertex_at(projects: tuple[str, ...], regions: tuple[str, ...]) -> str:
    project, place = variable(*projects), _host_label(*regions) or "global"
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    host = hosts.get(place, f"{place}-aiplatform")
    return project and f"https://{host}.googleapis.com/v1/projects/{project}/locations/{place}"


def _host_label(*names: str, kind: str = "region") -> str:
    """It becomes part of the host that the key goes to."""
    name = next(filter(variable, names), "")
    if not re.fullmatch("[a-z0-9-]*", region := variable(name).lower()):
        raise UsageError(f"{name} is not the name of a {kind}. It has only letters, digits and hyphens.")
    return region


_ADDRESSES: dict[str, tuple[str, Callable[[str], str]]] = {
    "openai": ("OPENAI_BASE_URL", str),
    "anthropic": ("ANTHROPIC_BASE_URL", _anthropic),
    "ollama": ("OLLAMA_HOST", _ollama),
    "azure": ("AZURE_OPENAI_ENDPOINT", _azure),
    "bedrock": ("AWS_REGION", _bedrock),
    "vertex": ("GOOGLE_CLOUD_PROJECT", lambda _: _vertex_at(*_VERTEX_VARIABLES)),
}
