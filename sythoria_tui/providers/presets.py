"""The services that are known by name, and how each differs from its protocol."""

import re
from typing import Literal

from msgspec import Struct

from sythoria_tui.domain.model import Effort
from sythoria_tui.domain.settings import Settings

WireName = Literal["chat", "responses", "messages", "vertex_messages", "ollama"]
Quirk = Literal[
    "merged_roles",  # no role may come twice in a row
    "bridged_results",  # a user message may not follow a tool result
    "short_ids",  # call ids are nine letters or digits
    "no_stream_options",
    "max_completion_tokens",  # its name for the output limit
    "cache_key",  # takes prompt_cache_key in Chat Completions
    "no_cache_key",
    "calls_unasked",  # fails when its model calls a tool that it was told not to
    "no_thinking",  # refuses a request to show its reasoning, or for Claude, adaptive thinking
    "no_display",  # takes adaptive thinking, but no word on how to show it
    "notes_in_thinking",  # Claude writes what it tells the user between calls as thinking blocks
    "between_tools",  # its name for thinking that is off
    "no_eager_input",  # refuses to be asked for a call's arguments as they are written
    "effort_in_config",  # takes Gemini's effort only inside the thinking_config that asks for its thoughts
    "hidden_thoughts",  # shows Gemini's reasoning only when asked
    "reasoning_format",  # leaves reasoning in the text unless told not to
    "reasoning_uncounted",  # its completion_tokens leaves reasoning out
    "effort_object",  # takes the effort as reasoning.effort
    "thinking_type",  # thinking.type turns reasoning on and off
    "template_switch",  # the chat template's arguments do
    "no_effort_none",  # and so "none" is not sent as an effort
    "no_think_levels",  # its reasoning is on or off
    "reasoning_required",  # on every assistant message
    "signature_required",  # on the first call of every step
    "claude_breakpoints",  # caches Claude's prompts only where they are marked
    "publisher_in_name",  # a model is named as google/NAME
    "compresses",  # shortens prompts unless told not to
    "empty_overflow",  # may answer an oversized prompt with nothing
]


class Lane(Struct, frozen=True):
    """How one kind of model is reached. A cloud has several."""

    wire: WireName
    quirks: tuple[Quirk, ...] = ()
    efforts: tuple[Effort, ...] = ()  # all that any of its models takes; empty where only a model can say
    models: str = ""  # a pattern for their names
    path: str = ""  # below the cloud's address
    host: Literal["", "vertex_claude", "foundry", "bedrock_runtime"] = ""  # where that is not the cloud's usual one
    key_header: str = ""  # for a key that is no Bearer token


class Preset(Struct, frozen=True, kw_only=True):
    label: str
    base_url: str | None = None
    hosts: str = ""  # a pattern for the servers of a cloud, whose address differs by customer
    lanes: tuple[Lane, ...] = (Lane("chat"),)  # the first that matches; the last is for any model
    key_envs: tuple[str, ...] = ()  # the first that is set
    key_command: str | None = None
    hosted: bool = False  # its own endpoint needs a key
    priced_as: str | None = None  # its id in genai-prices
    # Where to ask for a model's window, in order. The names are those of catalog.LOOKUPS.
    windows: tuple[str, ...] = ("list",)
    lists_models: bool = True

    @property
    def wire(self) -> WireName:
        return self.lanes[-1].wire

    def lane(self, model: str) -> Lane:
        return next(lane for lane in self.lanes if re.search(lane.models, model))


def _chat(*quirks: Quirk, efforts: tuple[Effort, ...] = ()) -> tuple[Lane]:
    return (Lane("chat", quirks, efforts),)


_CLAUDE_EFFORTS: tuple[Effort, ...] = ("none", "low", "medium", "high", "xhigh", "max")
_GEMINI_EFFORTS: tuple[Effort, ...] = ("none", "minimal", "low", "medium", "high", "xhigh")
_PROFILE = r"^(?:global|us|us-gov|eu|apac|au|ca|in|jp)\."  # of an inference profile, which only bedrock-runtime knows
_GEMINI: tuple[Quirk, ...] = ("signature_required", "hidden_thoughts")

PRESETS = {
    "openai": Preset(
        label="OpenAI",
        base_url="https://api.openai.com/v1",
        lanes=(Lane("responses", ("cache_key",)),),
        key_envs=("OPENAI_API_KEY",),
        hosted=True,
        priced_as="openai",
    ),
    "anthropic": Preset(
        label="Anthropic",
        base_url="https://api.anthropic.com/v1",
        lanes=(Lane("messages", efforts=_CLAUDE_EFFORTS),),
        key_envs=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        hosted=True,
        priced_as="anthropic",
        windows=("entry", "list"),
    ),
    "openrouter": Preset(
        label="OpenRouter",
        base_url="https://openrouter.ai/api/v1",
        lanes=_chat("claude_breakpoints", "compresses", "cache_key", "effort_object"),
        key_envs=("OPENROUTER_API_KEY",),
        hosted=True,
        priced_as="openrouter",
    ),
    "gemini": Preset(
        label="Gemini",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        lanes=_chat(*_GEMINI, efforts=_GEMINI_EFFORTS),
        key_envs=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        hosted=True,
        priced_as="google",
        windows=("gemini",),
    ),
    "deepseek": Preset(
        label="DeepSeek",
        base_url="https://api.deepseek.com",
        lanes=_chat(
            "merged_roles",
            "reasoning_required",
            "thinking_type",
            "no_effort_none",
            efforts=("none", "low", "high", "max"),
        ),
        key_envs=("DEEPSEEK_API_KEY",),
        hosted=True,
        priced_as="deepseek",
    ),
    "mistral": Preset(
        label="Mistral",
        base_url="https://api.mistral.ai/v1",
        lanes=_chat("merged_roles", "bridged_results", "short_ids", "no_stream_options", "cache_key"),
        key_envs=("MISTRAL_API_KEY",),
        hosted=True,
        priced_as="mistral",
    ),
    "groq": Preset(
        label="Groq",
        base_url="https://api.groq.com/openai/v1",
        lanes=_chat("max_completion_tokens", "reasoning_format", efforts=("none", "low", "medium", "high")),
        key_envs=("GROQ_API_KEY",),
        hosted=True,
        priced_as="groq",
    ),
    "xai": Preset(
        label="xAI",
        base_url="https://api.x.ai/v1",
        lanes=_chat("reasoning_uncounted"),
        key_envs=("XAI_API_KEY",),
        hosted=True,
        priced_as="x-ai",
    ),
    "azure": Preset(
        label="Azure OpenAI",
        hosts=r".+\.(?:openai\.azure|cognitiveservices\.azure|services\.ai\.azure)\.com",
        lanes=(
            Lane("messages", (), _CLAUDE_EFFORTS, "(?i)claude", "/anthropic/v1", "foundry", "x-api-key"),
            Lane("responses", ("cache_key",), path="/openai/v1"),
        ),
        key_envs=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"),
        hosted=True,
        priced_as="azure",
        windows=(),
        lists_models=False,  # it lists what could be deployed, and a request names a deployment
    ),
    "bedrock": Preset(
        label="Bedrock",
        hosts=r"bedrock-mantle\.[a-z0-9-]+\.api\.aws|bedrock-runtime\.[a-z0-9-]+\.amazonaws\.com",
        lanes=(
            Lane(
                "messages",
                (),
                _CLAUDE_EFFORTS,
                rf"{_PROFILE}anthropic",
                "/anthropic/v1",
                "bedrock_runtime",
                "x-api-key",
            ),
            Lane("responses", models=rf"{_PROFILE}openai\.gpt-\d", path="/openai/v1", host="bedrock_runtime"),
            Lane("chat", models=_PROFILE, path="/openai/v1", host="bedrock_runtime"),
            Lane("messages", efforts=_CLAUDE_EFFORTS, models=r"anthropic\.|claude", path="/anthropic/v1"),
            Lane("responses", models=r"openai\.gpt-\d", path="/openai/v1"),
            Lane("chat", path="/v1"),
        ),
        key_envs=("AWS_BEARER_TOKEN_BEDROCK",),
        hosted=True,
        priced_as="aws",
        windows=(),
    ),
    "vertex": Preset(
        label="Vertex AI",
        hosts=r"(?:[a-z0-9-]+-)?aiplatform(?:\.[a-z]+\.rep)?\.googleapis\.com",
        lanes=(
            Lane("vertex_messages", (), _CLAUDE_EFFORTS, "claude", "/publishers/anthropic/models", "vertex_claude"),
            Lane("chat", (*_GEMINI, "publisher_in_name"), _GEMINI_EFFORTS, "gemini", "/endpoints/openapi"),
            Lane("chat", path="/endpoints/openapi"),
        ),
        key_command="gcloud auth print-access-token",
        hosted=True,
        priced_as="google",
        windows=(),
        lists_models=False,
    ),
    "vllm": Preset(
        label="vLLM",
        base_url="http://localhost:8000/v1",
        lanes=_chat("merged_roles", "template_switch", "no_effort_none"),
        key_envs=("VLLM_API_KEY",),
    ),
    "llamacpp": Preset(
        label="llama.cpp",
        base_url="http://localhost:9931/v1",
        lanes=_chat("merged_roles", "template_switch"),
        key_envs=("LLAMA_API_KEY",),
        windows=("llamacpp", "list"),
    ),
    "lmstudio": Preset(
        label="LM Studio",
        base_url="http://localhost:1234/v1",
        lanes=_chat("merged_roles", "empty_overflow"),
        key_envs=("LM_API_TOKEN",),
        windows=("lmstudio",),
    ),
    "ollama": Preset(
        label="Ollama",
        base_url="http://localhost:11434",
        lanes=(Lane("ollama", efforts=("none", "low", "medium", "high", "max")),),
        key_envs=("OLLAMA_API_KEY",),
        windows=("ollama",),
    ),
    "custom": Preset(label="OpenAI-compatible", windows=("list", "llamacpp", "lmstudio", "ollama_loaded")),
}


def provider_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*PRESETS, *settings.providers]))
