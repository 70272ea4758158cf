"""Finds an entailment model's files, and checks that we can run it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import VERDICTS
from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.settings import DEFAULT_ENTAILMENT, Settings
from pytest_rageval.models.files import DamagedFileError, read_sealed, write_sealed

FILES = ("config.json", "tokenizer.json", "model.safetensors")
_REVISIONS = {DEFAULT_ENTAILMENT: "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"}
_DESIGN = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": {"c2p", "p2c"},
    "position_buckets": 256,
    "max_position_embeddings": 512,
    "max_relative_positions": -1,
    "hidden_act": "gelu",
    "pooler_hidden_act": "gelu",
    "type_vocab_size": 0,
    "conv_kernel_size": None,
    "embedding_size": None,
}
"""What every size of DeBERTa-v3 and mDeBERTa has in its config, and the graph relies on."""


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]
    labels: tuple[str, ...]
    """In the order of the model's outputs."""

    def tensor(self, name: str) -> NDArray[Any]:
        # Opened each time, as the pages that were read stay resident while the file is mapped.
        with self.open() as weights:
            return weights.get_tensor(name).astype("f4")  # type: ignore[no-any-return]

    def open(self) -> Any:
        return safe_open(self.folder / "model.safetensors", "numpy")


def unusable(name: str, reason: object) -> RagevalError:
    return RagevalError(
        f"Cannot use the entailment model '{name}': {reason}. Set `entailment` to a DeBERTa-v3 "
        f"entailment model on Hugging Face, or to a folder with its {', '.join(FILES)}. With "
        'entailment = "none", the figures that need it are left out.'
    )


def models_folder(settings: Settings) -> Path:
    return cache_folder(settings).absolute() / "models" / "entailment"


def find_checkpoint(settings: Settings) -> Checkpoint:
    """The model that `entailment` names. Once it has been downloaded, this needs no network."""
    name = settings.entailment
    try:
        folder = Path(name).expanduser()
        if not folder.is_dir():
            if not re.fullmatch(r"(hf:)?\w[\w.-]*/\w[\w.-]*", name):
                raise ValueError("it is neither a folder nor OWNER/REPO")
            folder = _from_hub(name.removeprefix("hf:"), models_folder(settings))
        if missing := _missing(folder):
            raise ValueError(f"it has no {missing[0]}")
        checkpoint = _described(folder.absolute())
        with checkpoint.open() as weights:
            keys = weights.keys()
            if any(weights.get_slice(key).get_dtype() == "BF16" for key in keys):
                import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, and is slow to import)
        checkpoint.tensor("classifier.bias")
    except (OSError, ValueError, SafetensorError) as error:
        raise unusable(name, error) from error
    return checkpoint


def _missing(folder: Path) -> list[str]:
    return [file for file in FILES if not (folder / file).is_file()]


def _described(folder: Path) -> Checkpoint:
    config = json.loads((folder / "config.json").read_bytes())
    for key, wanted in _DESIGN.items():
        found = config.get(key)
        if key == "pos_att_type" and found:
            found = set(found.split("|") if isinstance(found, str) else found)
        if found != wanted:
            raise ValueError(f"its {key} is {found}, where DeBERTa-v3 has {wanted}")
    names = config.get("id2label", {})
    labels = tuple(names[number].lower() for number in sorted(names))
    if sorted(labels) != sorted(VERDICTS):
        raise ValueError(f"its labels are {list(labels)}, not {list(VERDICTS)}")
    return Checkpoint(folder, config, labels)


def _from_hub(repo: str, store: Path) -> Path:
    pointer = store / f"{repo.replace('/', '--')}.source"
    if known := _remembered(pointer):
        return known
    store.mkdir(parents=True, exist_ok=True)
    with FileLock(store / "lock"):
        folder = _remembered(pointer) or _download(repo)
        write_sealed(pointer, str(folder))
    return folder


def _remembered(pointer: Path) -> Path | None:
    with suppress(DamagedFileError):
        if (folder := read_sealed(pointer)) and not _missing(Path(folder)):
            return Path(folder)
    return None


def _download(repo: str) -> Path:
    import huggingface_hub

    def at(revision: str) -> Path:
        def fetch(file: str) -> Path:
            return Path(huggingface_hub.hf_hub_download(repo, file, revision=revision))

        folder = fetch(FILES[0]).parent
        _described(folder)  # before the large download
        for file in FILES[1:]:
            fetch(file)
        return folder

    # The client's errors have no common base: they follow its HTTP library.
    if repo in _REVISIONS:
        with suppress(Exception):  # some mirrors serve only the main branch
            return at(_REVISIONS[repo])
    try:
        return at("main")
    except Exception as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        if type(error) is ValueError:
            raise
        raise ValueError(f"it is no folder here, and could not be downloaded ({reason})") from error
