"""Which files a snapshot leaves out where it has no room for all, and how to name them in few paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.merging.versions import parents
from sythoria_tui.workspace.scanner import Tree

# What one snapshot may add, in bytes. Each kind has its own room, so that data never crowds out the source.
MOST_DATA, MOST_TRACKED, MOST_SOURCE = 192 << 20, 2 << 30, 4 << 30
PER_FILE = 8 << 10  # storing an empty file takes as long as this many bytes do
LARGEST_SOURCE = 1 << 20
_FEW, _MANY, _MOST_NAMED = 8, 64, 200
_SOURCE = lazy_re(
    r".*\.(?:py[ix]?|[cm]?[jt]sx?|vue|svelte|astro|s?css|less|html?|[ch](?:c|pp|xx)?|cu|mm?|rs|go|java|kts?|scala|groovy"
    r"|clj[sc]?|cs|fs|vb|swift|dart|e?rb|php|p[lm]|lua|r|jl|exs?|[eh]rl|hs|mli?|elm|zig|nim|d|s?v|vhdl?|f9\d|asm|s|sol"
    r"|(?:ba|z)?sh|ps1|bat|sql|proto|graphql|tf|nix|cmake|gradle|mk|mdx?|rst|tex|toml|ya?ml|ini|cfg)|\w*(?:make|docker)file",
    re.IGNORECASE | re.DOTALL,
)
_BUILT = lazy_re(r"(?:^|/)(?:_?build|dist|\.cache|cmake-build-[^/]*)(?=/|$)")
_DATA = lazy_re(
    r".*\.(?:db|sqlite3?|duckdb|dump|bak|[ct]sv|jsonl|ndjson|parquet|feather|arrow|xlsx?|h(?:df)?5|nc|mat|np[yz]|rds"
    r"|pkl|pickle|joblib|ckpt|pth?|safetensors|gguf)(?:-wal|\.(?:gz|bz2|xz|zst))?",
    re.IGNORECASE | re.DOTALL,
)
_BY_PRODUCT = lazy_re(
    rf"{_BUILT.pattern}|(?:^|/)(?:target|obj|logs?|tmp|coverage|htmlcov|[^/]*\.egg-info)(?=/|$)"
    r"|\.(?:log|py[co]|o|tsbuildinfo|coverage|\w+cache)$"
)


def has_source_name(name: str) -> bool:
    return _SOURCE.fullmatch(name) is not None


def built_folder(path: str) -> str:
    """The folder on its way that has the name of a build's output, if any. No build makes a database or a data set."""
    return path[: found.end()] if (found := _BUILT.search(path)) and not _DATA.fullmatch(path) else ""


def by_product(ignored_path: str) -> str:
    """The build output, log or report that it is or lies in. An undo takes such a file along, but nobody would call it
    a change to the project."""
    return ignored_path[: found.end()] if (found := _BY_PRODUCT.search(ignored_path)) else ""


def too_large(weights: Mapping[str, int], room: int) -> set[str]:
    """The files to leave out: those of the largest folders, but for what is small beside the rest there."""
    if sum(weights.values()) <= room:
        return set()
    total, inside = Counter[str](), defaultdict[str, dict[str, None]](dict)
    for path, weight in weights.items():
        steps = ["", *parents(path), path]
        for above, step in pairwise(steps):
            total[step] += weight
            inside[above][step] = None
    left_out, pending = set(), [""]
    for folder in pending:
        entries = sorted(inside[folder], key=total.__getitem__)
        has_few_large = sum(map(total.__getitem__, entries[:-_FEW])) <= room
        small = total[entries[-1]] // 2 if has_few_large else total[folder] // len(entries) // 16
        for entry in entries:
            if total[entry] <= (min(room, small) if folder else room):
                room -= total[entry]
            elif entry in weights:
                left_out.add(entry)
            elif total[entry] > room:
                pending.append(entry)
            else:  # one of many alike, so a part of them would be of little use
                left_out.update(_files_under(entry, inside))
    return left_out


def outermost(left_out: Collection[str], tree: Tree) -> set[str]:
    """Paths that hold them all. A folder stands for its files where it has little else, or they are many."""
    if not left_out:
        return set()
    directly = Counter(path.rpartition("/")[0] for path in left_out)
    below, files = _summed(directly), files_below(tree)
    whole = {
        folder
        for folder, count in below.items()
        if directly[folder] > _MANY or (count > _FEW and count >= 0.9 * files[folder])
    }
    named = {next((each for each in parents(path) if each in whole), path) for path in left_out}
    while len(named) > _MOST_NAMED and (depth := max(path.count("/") for path in named)):
        named = {path.rpartition("/")[0] if path.count("/") == depth else path for path in named}
    return {path for path in named if named.isdisjoint(parents(path))}


def files_below(tree: Tree) -> Counter[str]:
    """By each folder's path, at any depth."""
    return _summed({prefix[:-1]: len(folder.files) for prefix, folder in tree.items()})


def _summed(by_folder: Mapping[str, int]) -> Counter[str]:
    sums = Counter[str]()
    for folder, count in by_folder.items():
        for each in (*parents(folder), folder) if folder else ():
            sums[each] += count
    return sums


def _files_under(folder: str, inside: Mapping[str, Collection[str]]) -> Iterator[str]:
    pending = [folder]
    for entry in pending:
        if entry in inside:
            pending += inside[entry]
        else:
            yield entry
