"""Frozen models from the Hugging Face hub or a folder. A run stores which one, not its weights.

The name may come from a stranger's checkpoint, so only JSON and safetensors are ever read.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.core.files import atomic_write

_WEIGHTS = "model.safetensors"


class Pretrained(NamedTuple):
    """Which model. Store `_asdict()` in a part's config, and read it with `Pretrained(**it)`."""

    name: str  # on the hub, or a folder's last name
    revision: str | None = None  # the hub's commit; None for a folder
    digest: str | None = None  # of the weights

    @classmethod
    def named(cls, name: str) -> Self:
        """The model that a user means, as it is today."""
        folder = Path(name).expanduser()
        if not (folder.is_dir() or name.startswith((".", "~")) or folder.is_absolute()):
            weights = cls(name, "main").file(_WEIGHTS)
            return cls(name, weights.parent.name, _digest(weights))
        if not (weights := folder / _WEIGHTS).is_file():
            raise UserError(f"The pretrained model {name} has no {_WEIGHTS}.")
        # Runs get shared, so they hold no path. The user's own cache does.
        found = cls(folder.resolve().name, None, _digest(weights))
        found._address.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(found._address) as scratch:
            scratch.write_bytes(bytes(folder.resolve()))
        return found

    @property
    def _address(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
        return cache / "thinkaloud" / "pretrained" / Path(str(self.digest)).name

    def file(self, name: str) -> Path:
        """One of its files. The hub is asked only for one that isn't in its cache."""
        if self.revision is None:
            folders = [Path(self.name)]
            with suppress(OSError):
                folders.insert(0, Path(os.fsdecode(self._address.read_bytes())))
            for folder in folders:
                if (folder / name).is_file():
                    return folder / name
            raise UserError(
                f"The pretrained model {self.name} is a folder, and its {name} can't be found. "
                "Put that folder, or a link to it, in the current one."
            )
        hub = import_extra("huggingface_hub", "pretrained")
        try:
            with suppress(FileNotFoundError):
                return self._download(hub, name, local_files_only=True)
            if name == _WEIGHTS:
                log.warning("Downloading %s from the Hugging Face hub.", self.name)
            return self._download(hub, name)
        except (OSError, ValueError) as error:
            raise UserError(
                f"The pretrained model {self.name} isn't a folder or in the Hugging Face cache, "
                f"and its {name} can't be downloaded. Check the name and the connection."
            ) from error

    def load(self, task: str = "MODEL_MAPPING") -> Any:
        """In eval mode, without gradients. `task` names one of transformers' tables of classes."""
        transformers = import_extra("transformers", "pretrained")
        weights, settings = self.file(_WEIGHTS), self.file("config.json")
        if self.digest not in (None, _digest(weights)):
            raise UserError(f"The weights of {self.name} aren't those that this run learned with.")
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        try:
            config = transformers.AutoConfig.from_pretrained(settings, trust_remote_code=False)
            # These settings can name code to fetch.
            config._attn_implementation = config._experts_implementation = None
            if getattr(config, "quantization_config", None):
                raise ValueError("its weights are quantized")
            # Given no folder, transformers can't be led to a pickle or an adapter in it.
            model, report = getattr(transformers, task)[type(config)].from_pretrained(
                None,
                config=config,
                state_dict=load_file(weights),
                dtype=torch.float32,
                output_loading_info=True,
            )
            # BERT's pooler is often left out, and is never used here.
            if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
                raise ValueError(f"its weights lack {min(missing)}")
        except (OSError, ValueError, KeyError, RuntimeError, ImportError, SafetensorError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise UserError(f"The pretrained model {self.name} can't be used: {reason}") from error
        return model.eval().requires_grad_(False)

    def tokenizer(self) -> Any:
        """From the `tokenizers` library. It pads a batch with zeros, and cuts nothing short."""
        tokenizers, path = import_extra("tokenizers", "pretrained"), self.file("tokenizer.json")
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # the only kind that it raises
            raise UserError(f"{path} is damaged: {error}") from error
        tokenizer.no_truncation()
        tokenizer.enable_padding()
        return tokenizer

    def _download(self, hub: Any, name: str, **options: bool) -> Path:
        return Path(hub.hf_hub_download(self.name, name, revision=self.revision, **options))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
