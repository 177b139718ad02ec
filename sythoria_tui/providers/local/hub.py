"""Lists and downloads a Hugging Face repository's files.

huggingface_hub would do this, but it starts an interrupted file afresh and cannot be cancelled.
"""

import asyncio
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import httpx
import msgspec

from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.providers.local.catalog import ModelUnavailable
from sythoria_tui.providers.local.names import HubName
from sythoria_tui.providers.transport import trusted
from sythoria_tui.workspace.files.text import decode

_REFUSALS = (401, 403, 404, 410, 451)
_CHUNK = 256 << 10
_BLOCK = 8 << 20


class _Large(msgspec.Struct, frozen=True):
    oid: str


class RemoteFile(msgspec.Struct, frozen=True):
    type: str
    path: str
    oid: str
    size: int = 0
    lfs: _Large | None = None

    @property
    def checksum(self) -> str:
        return self.lfs.oid if self.lfs else self.oid


class Hub:
    """One repository. Making it loads certificates and reads a file, so do that off the event loop."""

    def __init__(self, name: HubName) -> None:
        if _is_on("HF_HUB_OFFLINE"):
            raise ProviderError(f"{name} is not downloaded yet, and HF_HUB_OFFLINE is set. Unset it for one run.")
        self._name = name
        self._endpoint = (os.environ.get("HF_ENDPOINT", "").strip() or "https://huggingface.co").rstrip("/")
        # Ranges count the bytes as sent, so they must not be compressed.
        headers = {"accept-encoding": "identity"}
        if token := _token():
            headers["authorization"] = f"Bearer {token}"  # httpx drops it on a redirect to another host
        timeout = httpx.Timeout(_seconds("HF_HUB_DOWNLOAD_TIMEOUT"), connect=15)
        self._client = httpx.AsyncClient(headers=headers, timeout=timeout, follow_redirects=True, verify=trusted())

    async def aclose(self) -> None:
        await self._client.aclose()

    async def files(self) -> dict[str, RemoteFile]:
        found: list[RemoteFile] = []
        url: str | None = f"{self._endpoint}/api/models/{self._name.repo}/tree/main?recursive=true"
        try:
            while url:
                response = await self._client.get(url, timeout=_seconds("HF_HUB_ETAG_TIMEOUT"))
                self._check_status(response)
                found += msgspec.json.decode(response.content, type=list[RemoteFile])
                url = response.links.get("next", {}).get("url")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ProviderError(
                f"Cannot reach {self._endpoint} to download {self._name} ({_reason(error)}). "
                "Check the network and HF_ENDPOINT, or give --local a GGUF file."
            ) from error
        except msgspec.DecodeError as error:
            raise ProviderError(
                f"{self._endpoint} did not answer with a list of files. Check HF_ENDPOINT, and any proxy or login page."
            ) from error
        return {file.path: file for file in found if file.type == "file"}

    async def download(self, file: RemoteFile, partial: Path, report: Callable[[int], None]) -> None:
        """Completes `partial`. A broken connection is made again for as long as each one adds something."""
        while (before := bytes_held(partial)) < file.size:
            try:
                await self._append(file, partial, before, report)
                reason = "the file ended early"
            except httpx.HTTPError as error:
                reason = _reason(error)
            if bytes_held(partial) <= before:
                raise ProviderError(
                    f"The download of {self._name} stopped ({reason}). Check the network and try again: it resumes."
                )

    async def verify(self, file: RemoteFile, partial: Path, report: Callable[[int], None]) -> None:
        """Large files are known by their SHA-256, and others by their git object id."""
        digest = hashlib.sha256() if file.lfs else hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False)
        with await asyncio.to_thread(partial.open, "rb") as source:
            while block := await asyncio.to_thread(source.read, _BLOCK):
                await asyncio.to_thread(digest.update, block)
                report(source.tell())
        if digest.hexdigest() != file.checksum:
            await asyncio.to_thread(partial.unlink)
            raise ProviderError(f"{file.path} arrived damaged (its checksum is wrong) and was deleted. Try again.")

    async def _append(self, file: RemoteFile, partial: Path, start: int, report: Callable[[int], None]) -> None:
        url = f"{self._endpoint}/{self._name.repo}/resolve/main/{quote(file.path)}"
        async with self._client.stream("GET", url, headers={"range": f"bytes={start}-"} if start else {}) as response:
            self._check_status(response)
            resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
            with await asyncio.to_thread(partial.open, "ab" if resumed else "wb") as target:
                async for chunk in response.aiter_bytes(_CHUNK):
                    await asyncio.to_thread(target.write, chunk)
                    if target.tell() > file.size:
                        break  # the checksum will refuse it
                    report(target.tell())

    def _check_status(self, response: httpx.Response) -> None:
        if response.status_code in _REFUSALS:
            raise ModelUnavailable(str(self._name), response.status_code)
        if not response.is_success:
            raise ProviderError(
                f"{self._endpoint} could not serve {self._name} (HTTP {response.status_code}). Try again in a while."
            )


def bytes_held(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _reason(error: Exception) -> str:
    return "it timed out" if isinstance(error, httpx.TimeoutException) else str(error) or "the connection broke"


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().upper() in ("1", "ON", "YES", "TRUE")


def _seconds(variable: str) -> int:
    value = os.environ.get(variable, "").strip()
    return (int(value) if value.isdecimal() else 0) or 30


def _token() -> str:
    """HF_TOKEN, else the token that `hf auth login` saved."""
    if _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return ""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    saved = Path(os.environ.get("HF_TOKEN_PATH") or Path(home, "token")).expanduser()
    token = (os.environ.get("HF_TOKEN") or (decode(saved.read_bytes()) if os.path.isfile(saved) else "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise ProviderError(f"The Hugging Face token has a character that no token has. Check HF_TOKEN and {saved}.")
    return token
