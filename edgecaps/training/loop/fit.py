"""The training loop. Each step's randomness follows from the seed and the step, so a resumed run is the same run."""

import hashlib
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps import __version__
from edgecaps.core.errors import TrainingError
from edgecaps.core.files.whole import write_whole
from edgecaps.training.loop.optimisers import Optimisers
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.recipe import Recipe, default_rate

CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_EVERY_S = 30
_CHECK_EVERY_STEPS = 20
"""Reading the loss makes a GPU wait, so it is summed on the device and read now and then."""
_WARM_UP = 0.1
_MOST_REPORTED_EPOCHS = 60
"""On a GPU, measuring takes as long as a short epoch does."""

History = list[dict[str, float]]


class Task(Protocol):
    steps_per_epoch: int
    fingerprint: str
    """It changes with anything that the task trains on: photographs, drawings, fonts and labels."""
    record: dict[str, Any]
    """What the model's card is to say about the data."""
    memory: dict[str, Tensor]
    """What the task has learnt about its data, the same in all processes. A resumed run gets it back in place."""

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        """The loss on `count` examples that depend on `seed` alone."""

    def measure(self, network: nn.Module) -> dict[str, float]: ...


class OutOfTimeError(Exception):
    """The deadline came. The checkpoint is written, and the same call goes on from it."""


@dataclass
class _State:
    identity: dict[str, Any]
    step: int
    loss_sum: float
    """Over the steps since the last entry of the history."""
    history: History


def fingerprint_of(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def rate_factor(step: int, steps: int) -> float:
    """One cycle: a linear rise, then half a cosine down to zero."""
    done = (step + 0.5) / steps
    return done / _WARM_UP if done < _WARM_UP else (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


def fit(
    network: nn.Module,
    task: Task,
    recipe: Recipe,
    group: ProcessGroup,
    checkpoint: Path,
    progress: Progress,
    report: Callable[[dict[str, float]], None],
    deadline: float = math.inf,
    reports_per_epoch: int = 1,
) -> History:
    """Train in place, going on from `checkpoint` if it exists. `deadline` is on the monotonic clock."""
    steps = recipe.epochs * task.steps_per_epoch
    peak_rate = recipe.learning_rate or default_rate(recipe.arch, recipe.width)
    epochs_a_report = math.ceil(recipe.epochs / _MOST_REPORTED_EPOCHS)
    report_every = math.ceil(task.steps_per_epoch * epochs_a_report / reports_per_epoch)
    optimiser = Optimisers(network, recipe)
    identity = {**recipe.model_dump(), "data": task.fingerprint, "processes": group.size, "version": __version__}
    state = _State(identity, step=0, loss_sum=0.0, history=[])
    if saved := group.from_leader(lambda: checkpoint.read_bytes() if checkpoint.exists() else None):
        state = _restore(saved, checkpoint, state.identity, network, optimiser, task)
        progress.console.print(f"Resuming from step {state.step:,} of {steps:,}.")
    shared = group.share(network)
    half = group.uses_bfloat16
    bar = progress.add_task("Training", total=steps, completed=state.step)
    loss_sum, saved_at = torch.tensor(state.loss_sum, device=group.device), time.monotonic()
    network.train()
    while state.step < steps:
        seed = int(np.random.SeedSequence([recipe.seed, state.step, group.rank]).generate_state(1)[0])
        with torch.autocast(group.device.type, torch.bfloat16, enabled=half):
            loss = task.loss(shared, max(2, recipe.batch_size // group.size), seed)
        network.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step(peak_rate * rate_factor(state.step, steps))
        loss_sum += loss.detach()
        state.step += 1
        reporting = state.step % report_every == 0 or state.step == steps
        if not reporting and state.step % _CHECK_EVERY_STEPS:
            continue
        state.loss_sum = loss_sum.item()
        if not (math.isfinite(state.loss_sum) and all(p.isfinite().all() for p in network.state_dict().values())):
            raise TrainingError(
                f"The loss is no longer finite by step {state.step:,}, so training stopped and wrote no model. "
                f"Start again in an empty folder with a learning_rate (--learning-rate) below {peak_rate:g}."
            )
        progress.update(bar, completed=state.step)
        if reporting:
            since = state.step - (state.history[-1]["step"] if state.history else 0)
            entry = {"step": state.step, "epoch": state.step / task.steps_per_epoch, "loss": state.loss_sum / since}
            state.history.append(entry | task.measure(network.eval()))
            network.train()
            state.loss_sum = loss_sum.zero_().item()
            report(state.history[-1])
        out_of_time = time.monotonic() > deadline and state.step < steps
        if group.leads and (reporting or out_of_time or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S):
            write_whole(checkpoint, _pack(state, network, optimiser, task))
            saved_at = time.monotonic()
        if out_of_time:
            raise OutOfTimeError
    group.agree(network.eval())
    return state.history


def _pack(state: _State, network: nn.Module, optimiser: Optimisers, task: Task) -> bytes:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    tensors |= {f"task/{name}": value for name, value in task.memory.items()}
    tensors.update(optimiser.state())
    tensors["state"] = torch.tensor(list(json.dumps(vars(state)).encode()), dtype=torch.uint8)
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})


def _restore(
    saved: bytes, path: Path, identity: dict[str, Any], network: nn.Module, optimiser: Optimisers, task: Task
) -> _State:
    try:
        tensors = safetensors.torch.load(saved)
        state = _State(**json.loads(tensors["state"].numpy().tobytes()))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise TrainingError(f"{path} is damaged. Delete it to start again.") from error
    changed = [key for key, value in identity.items() if state.identity.get(key) != value]
    if len(changed) > 1:  # other settings make other examples, which is no news
        changed = [key for key in changed if key != "data"]
    stored = {name.removeprefix("task/"): value for name, value in tensors.items() if name.startswith("task/")}
    if changed or any(name not in stored or stored[name].shape != value.shape for name, value in task.memory.items()):
        raise TrainingError(
            f"{path} is from an unfinished run with other settings ({', '.join(changed) or 'extra crops'}). "
            "Repeat that run's command to finish it, choose another -o folder, or delete the file to start again."
        )
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    for name, value in task.memory.items():
        value.copy_(stored[name])
    optimiser.restore(tensors)
    return state
