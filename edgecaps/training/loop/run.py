"""What all training runs share: the claim on the folder, the first network, the loop, and the first export."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout
from rich.progress import Progress
from torch import nn

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import GateError, TrainingError
from edgecaps.core.model.architecture import Architecture
from edgecaps.core.model.cards import Card, CardT
from edgecaps.core.model.folder import CARD, WEIGHTS, ModelFolder
from edgecaps.core.model.folder_writing import refuse_stray_files
from edgecaps.core.parallel import Workers
from edgecaps.export.exporter import Export
from edgecaps.export.samples import Samples
from edgecaps.models.network import Network
from edgecaps.models.weights import network_from_folder, weights_from_network
from edgecaps.training.loop.fit import CHECKPOINT, Task, fit
from edgecaps.training.loop.job import Job
from edgecaps.training.loop.journal import journal
from edgecaps.training.loop.process_group import ProcessGroup, join_process_group
from edgecaps.training.loop.recipe import default_rate


class Plan(NamedTuple):
    network: Network
    task: Task
    finish: Callable[[dict[str, Any]], ModelFolder[Card]]
    """Takes the record of the training, and writes the model folder."""


def run_job(
    job: Job,
    data: str,
    make_plan: Callable[[ProcessGroup], Plan],
    progress: Progress,
    deadline: float,
    is_gentle: bool = False,
) -> ModelFolder[Card] | None:
    """Run or resume a job on the `data` so described. Under `torchrun`, only the first process gets the folder."""
    rate = job.recipe.learning_rate or default_rate(job.recipe.arch, job.recipe.width, is_gentle)
    recipe = job.recipe.model_copy(update={"learning_rate": rate})
    with join_process_group() as group, _claim(job.output, group):
        progress.console.print(f"Training {recipe.arch} on {group}, by {recipe.optimiser}, with {data}.", markup=False)
        torch.manual_seed(recipe.seed)
        network, task, finish = make_plan(group)
        task.fingerprint += str(job.start_from.card.files) if job.start_from else ""
        task.fingerprint += network.architecture.model_dump_json()
        checkpoint = job.output / CHECKPOINT
        with journal(job.output, progress.console, enabled=group.leads) as report:
            history = fit(network, task, recipe, group, checkpoint, progress, report, deadline, job.reports_per_epoch)
        if not group.leads:
            return None
        record = {"recipe": recipe.model_dump(), **task.record, "fine_tuned": bool(job.start_from), "history": history}
        record |= {"trained_on": str(group)} | ({"note": job.note} if job.note else {})
        try:
            folder = finish(record)
        except GateError:
            if is_gentle:
                checkpoint.unlink()  # the next try has other data or settings, and the run was short
            raise
        checkpoint.unlink()
        return folder


def first_network(job: Job, new: Callable[[], Architecture], labels: tuple[str, ...] = ()) -> Network:
    """A run that starts from a model keeps its trunk, and its head too if the classes are the same."""
    start = job.start_from
    architecture = start.card.architecture if start else new()
    head = architecture.head
    wanted = {"classes": len(labels), "rounds": job.recipe.routing}
    head = head.model_copy(update={key: value for key, value in wanted.items() if hasattr(head, key)})
    network = Network(architecture.model_copy(update={"head": head}))
    if start is not None:
        source = network_from_folder(start)
        network.layers.load_state_dict(source.layers.state_dict())
        if getattr(start.card, "labels", None) == labels:
            network.head.load_state_dict(source.head.state_dict())
    return network


@torch.no_grad()
def scores_of(network: nn.Module, inputs: Pixels) -> Floats:
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)) for batch in torch.split(torch.from_numpy(inputs), 128)]).cpu().numpy()


def workers_for(job: Job, progress: Progress) -> Workers:
    """Return as many as PyTorch has threads. They make the examples before it starts."""
    return Workers(torch.get_num_threads(), job.recipe.seed, progress)


def first_export(network: Network, card: CardT, held_out: Samples) -> Export[CardT]:
    export = Export(card, {WEIGHTS: weights_from_network(network.cpu())}, [held_out])
    export.add_fp32(lambda inputs: scores_of(network, inputs))
    return export


@contextmanager
def _claim(output: Path, group: ProcessGroup) -> Iterator[None]:
    """Keep a finished model from being overwritten, and two runs from sharing a folder."""
    if not group.leads:
        yield
        return
    if (output / CARD).exists() and not (output / CHECKPOINT).exists():
        raise TrainingError(f"{output} already holds a model. Choose another -o folder, or delete that one first.")
    refuse_stray_files(output)
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / ".training.lock").acquire(timeout=0)
    except Timeout as error:
        raise TrainingError(
            f"Another run is training in {output}. Wait for it, or choose another -o folder."
        ) from error
    with lock:
        yield
