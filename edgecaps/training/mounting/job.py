"""What the training of the network for zones and plates is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from edgecaps.training.loop.job import Job


@dataclass(frozen=True, kw_only=True)
class MountingJob(Job):
    table: Path
    """It lists the scenes' zones and plates."""
