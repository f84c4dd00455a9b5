"""Getting a model file: the operator's own, or one from the Hugging Face hub."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from oko.files import private_folder
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line

Say = Callable[[str], None]

DEFAULT = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_BEST_FIRST = ("q4_k_m", "q4_0", "q8_0", "")
_SAFETENSORS = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


class NotServed(Refusal):
    """The hub answered, and will not give this model."""


def model_file(settings: Settings, source: str | None, say: Say) -> tuple[str, Path]:
    """Returns the model's source and its GGUF file, downloading it if need be.

    With no source it takes `DEFAULT`, or `FALLBACK` if the hub withholds that.
    """
    if source is None:
        try:
            return model_file(settings, DEFAULT, say)
        except Refusal as refusal:
            if not (isinstance(refusal, NotServed) or _cached(settings, FALLBACK).exists()):
                raise
            say(f"{DEFAULT} cannot be had from the hub, so Oko uses the weaker {FALLBACK}.")
            return model_file(settings, FALLBACK, say)
    path = Path(source).expanduser().absolute()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise Refusal(f"{path} is not a GGUF model; give one, or a name on the hub")
        return str(path), path
    if not _HUB_NAME.fullmatch(source) or source.endswith(".gguf"):
        raise Refusal(f"{source} is neither a file nor a name on the hub, such as {DEFAULT}")
    target = _cached(settings, source)
    with FileLock(private_folder(target.parent) / "lock"):
        if not target.exists():
            _fetch(source, target, say)
    return source, target


def name_of_model(source: str) -> str:
    return re.sub(r"[.-]gguf$", "", Path(source).name, flags=re.IGNORECASE)


def _cached(settings: Settings, name: str) -> Path:
    return settings.cache_dir / "models" / name / "model.gguf"


def _fetch(name: str, target: Path, say: Say) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    downloads = target.with_name("downloads")
    try:
        files = _files_to_fetch(name, hub.list_repo_files(name))
        size = sum(hub.get_hf_file_metadata(hub.hf_hub_url(name, f)).size or 0 for f in files)
        _check_room(target.parent, size if len(files) == 1 else size * 2)
        say(f"Downloading {name}, {size / 1e9:.1f} GB, to {target.parent}")
        paths = [Path(hub.hf_hub_download(name, file, local_dir=downloads)) for file in files]
    except Refusal:
        raise
    except Exception as error:  # the hub's and its HTTP library's errors share no root
        cause = f"{name} could not be downloaded: {one_line(str(error), 200)}"
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise NotServed(f"{cause}; check the name, or give a GGUF file") from None
        raise Refusal(f"{cause}; try again when online, or give a GGUF file") from None
    if len(paths) > 1:
        from oko.model.embedded.conversion import convert

        say("Converting it for llama.cpp, once.")
        paths = [convert(downloads)]
    paths[0].rename(target)
    shutil.rmtree(downloads)


def _files_to_fetch(name: str, files: list[str]) -> list[str]:
    """Picks a repository's best single GGUF file, or else the files to convert."""
    whole = [f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|-of-\d", f)]
    for quantisation in _BEST_FIRST:
        with suppress(ValueError):
            return [min((f for f in whole if quantisation in f.lower()), key=len)]
    if "smollm2" in name.lower() and set(_SAFETENSORS) <= set(files):
        return list(_SAFETENSORS)
    raise NotServed(
        f"{name} has no single-file GGUF, and Oko converts only SmolLM2; "
        "name a repository of GGUF files, which usually ends in -GGUF"
    )


def _check_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size:
        raise Refusal(
            f"the model needs {size / 1e9:.1f} GB, and {folder} has less free; "
            "make room, or set OKO_CACHE_DIR"
        )
