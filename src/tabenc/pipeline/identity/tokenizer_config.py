"""The files of a `model.tokenizer` folder that give a prompt its chat template and its end token.

Release 0.1 counted them only beside a decoder-only model's config. Its runs stay current while
the files are what a later release first found.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.core.files import sha256, sha256_of
from tabenc.pipeline.identity.checksums import PROMPT_FILES, holds_a_decoder
from tabenc.pipeline.store import records
from tabenc.pipeline.store.runs import RUN
from tabenc.pipeline.store.steps import pin, pinned

SETTING = "tokenizer_config"  # their checksum's name among a basis's settings of the model


def checksums_by_tokenizer(study: Study, folder: Folder, known: dict[str, str]) -> dict[str, str]:
    """Their checksum for each tokenizer, unless the study has runs of release 0.1 that they made.

    `known` has the checksum of each tokenizer's other files.
    """
    found = {}
    for tokenizer in _tokenizers(study, known):
        now, first = _checksum(tokenizer), pinned(folder, _pin_name(known[tokenizer]))
        if not (now in first.split() if first else _has_earlier_runs(folder, known[tokenizer])):
            found[tokenizer] = now
    return found


def pin_those_of_earlier_runs(
    study: Study, folder: Folder, known: dict[str, str], counted: dict[str, str]
) -> None:
    """Record the files of each tokenizer that is not among `counted`, so that an edit shows."""
    by_pin = defaultdict(list)  # two folders may differ in these files alone
    for tokenizer in sorted(set(_tokenizers(study, known)).difference(counted)):
        by_pin[_pin_name(known[tokenizer])].append(_checksum(tokenizer))
    for name, checksums in by_pin.items():
        if not pinned(folder, name):
            pin(folder, name, " ".join(checksums))


def _tokenizers(study: Study, known: dict[str, str]) -> Iterator[str]:
    models = (one.at(name).model for one in study.experiments.values() for name in one.variants)
    for name in {model.tokenizer for model in models if not model.scratch}:
        if name and name in known and not holds_a_decoder(Path(name)):
            yield name


def _checksum(tokenizer: str) -> str:
    files = (Path(tokenizer, name) for name in PROMPT_FILES)
    return sha256_of({file.name: sha256(file) for file in files if file.is_file()})


def _pin_name(tokenizer_checksum: str) -> str:
    return f"{SETTING} of {tokenizer_checksum}"


def _has_earlier_runs(folder: Folder, tokenizer_checksum: str) -> bool:
    places = ("runs/**", "store/**", "records", "work/*")  # the last two: of `tabenc train`
    paths = (path for place in places for path in folder.home.glob(f"{place}/{RUN}"))
    found = filter(None, map(records.read_if_whole, paths))
    models = (record["basis"]["settings"]["model"] for record in found)
    own = (one for one in models if one["tokenizer"] == tokenizer_checksum and not one["scratch"])
    return any(SETTING not in one for one in own)
