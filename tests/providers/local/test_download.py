import asyncio
import errno
import os
import random

import gguf
import pytest

from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.folders import cache_folder
from sythoria_tui.providers.local.cache import fetch
from sythoria_tui.providers.local.catalog import SHORT_LIST, ModelUnavailable, default_after
from sythoria_tui.providers.local.names import parse
from tests.support.model_hub import ModelHub, checkpoint, smollm3
from tests.support.sites import free_port

MIB = 1 << 20
MODEL = random.Random(1).randbytes(3 * MIB)
FILE = "m-Q4_K_M.gguf"


@pytest.fixture(autouse=True)
def repository(hub):
    hub.repos["o/m"] = {"a.json": b"{}", "b.json": b"{}", "m-Q2_K.gguf": b"small", FILE: MODEL}


async def get(name="o/m", progress=lambda *_: None):
    return await fetch(parse(name), progress)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def kept():
    return {path.name: path.stat().st_size for path in cache_folder().rglob("[!.]*") if path.is_file()}


async def test_a_model_is_downloaded_with_progress_and_then_needs_no_hub(hub):
    reports = []
    path = await get(progress=lambda *report: reports.append(report))
    assert path.read_bytes() == MODEL
    assert kept() == {FILE: len(MODEL)}
    done = [done for what, done, total in reports if what == f"Downloading {FILE} (4 MB)" and total == len(MODEL)]
    assert done == sorted(done) and done[0] < done[-1] == len(MODEL)
    hub.requests.clear()
    assert await get() == await get("O/M:q4_k_m") == path
    assert hub.requests == []


async def test_every_part_of_a_split_model_is_downloaded(hub):
    hub.repos["o/m"] = {f"Q8_0/m-Q8_0-0000{part}-of-00002.gguf": b"part" for part in (1, 2)}
    assert (await get()).name == "m-Q8_0-00001-of-00002.gguf"
    assert len(kept()) == 2


async def test_broken_connections_are_resumed(hub):
    hub.cuts = [MIB, MIB]
    assert (await get()).read_bytes() == MODEL
    assert hub.downloads == [(FILE, None), (FILE, f"bytes={MIB}-"), (FILE, f"bytes={2 * MIB}-")]


@pytest.mark.parametrize("ranges", [True, False])
async def test_a_download_that_stopped_goes_on_next_time(hub, ranges):
    hub.cuts = [MIB, 0]
    with pytest.raises(ProviderError, match=r"stopped .* it resumes"):
        await get()
    hub.ranges = ranges
    assert (await get()).read_bytes() == MODEL
    assert hub.downloads[-1] == (FILE, f"bytes={MIB}-")


async def test_a_cancelled_download_keeps_what_it_has(hub):
    hub.hold_after = MIB
    download = asyncio.create_task(get())
    await until(lambda: MIB in kept().values())
    download.cancel()
    with pytest.raises(asyncio.CancelledError):
        await download
    hub.release.set()
    assert (await get()).read_bytes() == MODEL
    assert hub.downloads == [(FILE, None), (FILE, f"bytes={MIB}-")]


async def test_a_file_that_changed_on_the_hub_is_not_joined_to_the_old_one(hub):
    hub.cuts = [MIB, 0]
    with pytest.raises(ProviderError):
        await get()
    hub.repos["o/m"][FILE] = MODEL[::-1]
    assert (await get()).read_bytes() == MODEL[::-1]
    assert list(kept()) == [FILE]


async def test_a_damaged_download_is_not_kept(hub):
    hub.damage = True
    with pytest.raises(ProviderError, match="checksum"):
        await get()
    assert kept() == {}


async def test_two_instances_download_once(hub):
    hub.hold_after, reports = MIB, []
    both = asyncio.gather(*(get(progress=lambda what, *_: reports.append(what)) for _ in range(2)))
    await until(lambda: any(what.startswith("Waiting for another") for what in reports))
    hub.release.set()
    assert [path.read_bytes() for path in await both] == [MODEL, MODEL]
    assert len(hub.downloads) == 1


async def test_each_refusal_offers_the_next_on_the_list(hub):
    hub.status = 403
    name, tried = SHORT_LIST[0].name, []
    while name:
        tried.append(name)
        with pytest.raises(ModelUnavailable, match=r"refused .*HTTP 403") as refusal:
            await get(name)
        name = refusal.value.next and refusal.value.next.name
        assert (name or "HF_TOKEN") in str(refusal.value)
    assert tried == [model.name for model in SHORT_LIST if model.calls_tools]
    assert tried[-1] == "HuggingFaceTB/SmolLM3-3B"


async def test_a_mistyped_name_is_not_answered_with_another_model():
    with pytest.raises(ModelUnavailable, match="Check the name") as refusal:
        await get("o/typo")
    assert refusal.value.next is None


@pytest.mark.parametrize(("status", "message"), [(503, "HTTP 503"), (429, "HTTP 429"), (200, "list of files")])
async def test_a_hub_in_trouble_is_not_a_refusal(hub, status, message):
    hub.status = status
    with pytest.raises(ProviderError, match=message) as failure:
        await get()
    assert not isinstance(failure.value, ModelUnavailable)


async def test_no_network_is_named(monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", url := f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ProviderError, match=f"Cannot reach {url}"):
        await get()


async def test_offline_mode_asks_nobody(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ProviderError, match="HF_HUB_OFFLINE"):
        await get()
    assert hub.requests == []


async def test_an_unknown_quantization_lists_the_real_ones():
    with pytest.raises(ProviderError, match="m-Q2_K, m-Q4_K_M"):
        await get("o/m:Q9")


async def test_a_model_larger_than_the_disk_is_refused_before_it_is_downloaded(hub):
    hub.claimed_size = 10**18
    with pytest.raises(ProviderError, match=r"it needs .* GB.*Free some space"):
        await get()
    assert hub.downloads == []


async def test_a_disk_that_fills_loses_nothing(hub, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk, pytest.raises(ProviderError, match=r"No space left on device\. Free some"):
        disk.setattr(os, "fsync", full)
        await get()
    assert (await get()).read_bytes() == MODEL
    assert len(hub.downloads) == 1


async def test_the_token_goes_to_the_hub_and_not_to_its_storage(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret\n")
    hub.storage = ModelHub()
    hub.storage.repos, hub.storage.cuts = hub.repos, [MIB]
    try:
        assert (await get()).read_bytes() == MODEL
    finally:
        hub.storage.close()
    assert {headers["authorization"] for _, headers in hub.requests} == {"Bearer hf_secret"}
    assert [headers["authorization"] for _, headers in hub.storage.requests] == [None, None]


async def test_a_saved_login_is_used(hub, home):
    (home / ".cache/huggingface").mkdir(parents=True)
    (home / ".cache/huggingface/token").write_text("hf_saved\r\n", encoding="utf-8-sig")
    await get()
    assert hub.requests[0][1]["authorization"] == "Bearer hf_saved"


@pytest.mark.parametrize("change", [{"model_type": "qwen3"}, {"rope_scaling": {"rope_type": "llama3"}}])
async def test_another_kind_of_checkpoint_is_refused_before_its_weights_are_downloaded(hub, change):
    hub.repos["o/m"] = checkpoint(**change)
    with pytest.raises(ProviderError, match="only SmolLM2"):
        await get()
    assert ("model.safetensors", None) not in hub.downloads


async def test_a_conversion_leaves_only_the_model(hub):
    hub.repos["o/m"] = checkpoint()
    assert await get() == await get("o/m:Q8_0")
    assert list(kept()) == ["m-Q8_0.gguf"]


async def test_a_failed_conversion_names_its_cause_and_leaves_no_model(hub):
    hub.repos["o/m"] = checkpoint(num_hidden_layers=0)
    with pytest.raises(ProviderError, match=r"Cannot convert o/m .*no tensor like model\.layers\.0"):
        await get()
    assert not [name for name in kept() if name.endswith((".gguf", ".part"))]


async def test_smollm3_is_joined_from_its_shards_and_keeps_its_tags_visible(hub):
    hub.repos["o/m"] = smollm3()
    model = gguf.GGUFReader(await get())
    assert list(kept()) == ["m-Q4_0.gguf"]
    stored = {tensor.name: tensor.tensor_type.name for tensor in model.tensors}
    assert [stored[f"blk.0.attn_{name}.weight"] for name in "qkv"] == ["Q4_0", "Q8_0", "Q8_0"]
    assert (stored["token_embd.weight"], stored["output_norm.weight"]) == ("Q8_0", "F32")
    kinds = model.get_field("tokenizer.ggml.token_type").contents()
    assert (kinds[2], kinds[-1]) == (gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED)


async def test_a_checkpoint_that_lacks_a_shard_is_refused(hub):
    hub.repos["o/m"] = smollm3()
    del hub.repos["o/m"]["model-00002-of-00002.safetensors"]
    with pytest.raises(ProviderError, match="no GGUF files"):
        await get()
    assert hub.downloads == []


async def test_a_quantization_that_is_not_made_is_refused_before_the_weights_are_downloaded(hub):
    hub.repos["o/m"] = smollm3()
    with pytest.raises(ProviderError, match=r"only to Q4_0\. Drop :Q8_0"):
        await get("o/m:Q8_0")
    assert not [name for name, _ in hub.downloads if name.endswith(".safetensors")]


def test_the_default_is_never_a_model_that_cannot_call_tools():
    assert default_after("") == default_after("HuggingFaceTB/SmolLM2-360M-Instruct") == SHORT_LIST[0].name
    assert default_after("HuggingFaceTB/SmolLM3-3B") == "HuggingFaceTB/SmolLM3-3B"
