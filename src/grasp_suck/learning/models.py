"""Model files and checkpoints: safetensors with a JSON header and a checksum. Never pickle."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from grasp_suck import assets
from grasp_suck.actions import PUSH
from grasp_suck.config import Config
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import InputError
from grasp_suck.learning.geometry.survey import KINDS, head_kinds
from grasp_suck.learning.network import QNetwork
from grasp_suck.runs.folder import checkpoints

FORMAT_VERSION = 1
SCRATCH = "scratch"
ACTING = "acting."
log = logging.getLogger(__name__)

Tensors = dict[str, Tensor]


class DamagedFile(InputError):
    pass


def save_model(
    path: Path, network: QNetwork, experience: int, tensors: Tensors | None = None, **header: Any
) -> None:
    """A checkpoint is a model with the learner's `tensors` and `header` beside the weights."""
    tensors = prefixed(ACTING, network.state_dict()) | (tensors or {})
    tensors = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    text = json.dumps(
        {"version": FORMAT_VERSION, "heads": network.kinds, "experience": experience, **header}
    )
    metadata = {"grasp_suck": text, "sha256": _checksum(text, tensors)}
    write_atomic(path, safetensors.torch.save(tensors, metadata))


def read_model(path: Path) -> tuple[dict[str, Any], Tensors]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            header = json.loads(metadata["grasp_suck"])
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} is from a newer grasp_suck (format {header['version']}); upgrade"
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except InputError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise DamagedFile(f"{path} is not a grasp_suck model, or is cut off") from error
    if metadata.get("sha256") != _checksum(metadata["grasp_suck"], tensors):
        raise DamagedFile(f"{path} is damaged: its checksum does not match")
    return header, tensors


def read_latest(run: Path) -> tuple[dict[str, Any], Tensors]:
    """The run's newest checkpoint that is whole."""
    for path in reversed(checkpoints(run)):
        try:
            return read_model(path)
        except DamagedFile as error:
            log.warning("%s; falling back to the checkpoint before it", error)
    raise DamagedFile(f"{run} holds no whole checkpoint; `grasp-suck fit` can learn it anew")


def load_model(
    source: str | Path | None, config: Config, seed: int = 0, cell: Config | None = None
) -> QNetwork:
    """From a model file, a run folder, 'scratch', or by default the shipped model.

    A new network gets a head for each tool of the whole `cell`, so that any may be used later.
    """
    if source == SCRATCH:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            kinds = head_kinds(cell or config) | head_kinds(config)
            try:
                return QNetwork(kinds, imagenet=True).to(choose_device(config))
            except (OSError, RuntimeError) as error:
                raise InputError(
                    "'scratch' needs the ImageNet weights timm/densenet121.tv_in1k from "
                    f"huggingface.co, which could not be fetched ({type(error).__name__})"
                ) from error
    path = Path(source or assets.MODEL)
    if not (path.is_file() or checkpoints(path)):
        raise InputError(f"no model at {path}; give a model file, a run folder or '{SCRATCH}'")
    header, tensors = read_latest(path) if path.is_dir() else read_model(path)
    return build_network(header, unprefixed(ACTING, tensors), config, str(path))


def build_network(header: dict[str, Any], weights: Tensors, config: Config, name: str) -> QNetwork:
    """Keeps every stored head. A new tool starts from a stored one of its kind, if there is any."""
    stored, wanted = header["heads"], head_kinds(config)
    shared = (stored.keys() & wanted.keys()) - {PUSH}
    alike = shared and all(stored[tool] == wanted[tool] for tool in shared)
    if not alike or set(stored.values()) - KINDS.keys():
        raise InputError(
            f"{name} is a model for other tools: it has {_listed(stored)}, not {_listed(wanted)}"
        )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        known, network = QNetwork(stored), QNetwork(stored | wanted)
    try:
        known.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{name} does not fit this version's network") from error
    if not all(value.isfinite().all() for value in weights.values()):
        raise InputError(f"{name} holds weights that are not finite")
    network.load_state_dict(weights, strict=False)
    for tool in wanted.keys() - stored.keys():
        if relative := next((other for other in stored if stored[other] == wanted[tool]), None):
            network.head(tool).load_state_dict(known.head(relative).state_dict())
    network.experience = header["experience"]
    return network.to(choose_device(config))


def fingerprint(network: QNetwork) -> str:
    """Names these weights, in whichever file or process they are."""
    return _checksum("", {name: value.cpu() for name, value in network.state_dict().items()})[:16]


def choose_device(config: Config) -> torch.device:
    wish = config.learning.device
    if wish == "cuda" and not torch.cuda.is_available():
        raise InputError("learning.device is 'cuda', but PyTorch finds no CUDA device")
    return torch.device("cuda" if wish != "cpu" and torch.cuda.is_available() else "cpu")


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: value for name, value in tensors.items()}


def unprefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {
        name.removeprefix(prefix): value
        for name, value in tensors.items()
        if name.startswith(prefix)
    }


def _listed(kinds: dict[str, str]) -> str:
    return ", ".join(f"{tool} ({kind})" for tool, kind in kinds.items() if tool != PUSH)


def _checksum(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()
