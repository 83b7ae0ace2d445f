"""Training the network for zones and plates, which is a classifier of a limit's surroundings."""

import math

from rich.progress import Progress

from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import ModelFolder
from edgecaps.core.model.mountings import MOUNTING_LABELS
from edgecaps.models import variants
from edgecaps.training.classifier.train import write_classifier
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import Plan, first_network, run_job
from edgecaps.training.mounting.job import MountingJob
from edgecaps.training.mounting.task import MountingTask


def train_mounting(job: MountingJob, progress: Progress, deadline: float = math.inf) -> ModelFolder[Card] | None:
    class_ids = tuple(range(len(MOUNTING_LABELS)))

    def make_plan(group: ProcessGroup) -> Plan:
        network = first_network(job, lambda: variants.mounting(job.recipe.width), MOUNTING_LABELS).to(group.device)
        task = MountingTask(job, network.architecture, group.device, progress)
        return Plan(
            network, task, lambda record: write_classifier(job, network, task, class_ids, MOUNTING_LABELS, record)
        )

    return run_job(job, f"{len(job.scenes)} scenes", make_plan, progress, deadline)
