"""What an import tells its user."""

import collections

import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.model.cards import ClassifierCard, Meaning
from edgecaps.core.onnx.sessions import node_times_ms
from edgecaps.importing.rewriting import Rewritten
from edgecaps.importing.scores import USUAL_THRESHOLD, Scoring

SHARED_ROUTING = (
    "Its answers depend on the other images of a batch. That is a known bug in public capsule code, where the routing "
    "logits are shared across the batch. The import gives the answers that it gives for one image at a time."
)
BATCH_NOT_CHECKED = (
    "It takes one image only, so it could not be checked for routing that is shared across a batch, a known bug in "
    "public capsule code. The import gives its answers for one image at a time."
)
_PROFILED_RUNS = 5
_PARTS = {"capsules": "votes", "products": "matrix products"}


def on_rewriting(rewritten: Rewritten, joined: int, rejected_difference: float | None) -> list[str]:
    replaced = []
    if rewritten.vote_products:
        replaced.append("its votes are one batched product for each layer")
    if rewritten.routing_products:
        replaced.append(f"its {rewritten.routing_products} weighted sums and agreements are matrix products")
    if rejected_difference is not None:
        notes = [
            "No routing was replaced, and only its convolutions are sped up, since adding in another order moved a "
            f"score by {rejected_difference:.1g}."
        ]
    elif replaced:
        notes = [
            f"Its routing is replaced: {' and '.join(replaced)}, with no tiled copies. Its own squash, softmax and "
            "priors are kept."
        ]
    else:
        notes = ["It has no routing to replace, so only its convolutions are sped up."]
    if joined:
        notes.append(f"{joined} convolutions that read the same maps are joined.")
    if rewritten.copied:
        notes.append(f"It runs one image at a time, since it uses {', '.join(rewritten.copied)}.")
    return notes


def on_scores(card: ClassifierCard, scoring: Scoring, scores: Floats, crops: str) -> list[str]:
    """Return the warnings about a model that would otherwise answer nothing in silence."""
    notes = []
    if scoring.longest != 1:
        notes.append(f"Its class capsules are longer than 1, so a score is a length over {scoring.longest:.3g}.")
    if card.threshold != USUAL_THRESHOLD:
        notes.append(
            f"Its scores on {crops} lie between {scores.min():.2g} and {scores.max():.2g}, so its threshold is "
            f"{card.threshold:.2g}. Choose one on your own crops with `edgecaps eval`."
        )
    if (unknown := float(np.mean(scores.max(1) < card.threshold))) > 0.5:
        notes.append(f"At the threshold {card.threshold:.2g}, it calls {unknown:.0%} of {crops} unknown.")
    if all(meaning == Meaning() for meaning in card.meanings):
        notes.append('None of its labels names a sign, such as "speed limit 50" or "stop", so it will set no limit.')
    return notes


def on_time(graph: bytes, crop_bgr: Pixels) -> str:
    times: dict[str, float] = collections.defaultdict(float)
    for (name, op), ms in node_times_ms(graph, crop_bgr[None], threads=1, runs=_PROFILED_RUNS).items():
        part = "convolutions" if "Conv" in op else _PARTS.get(name.split("/")[0], "the rest")
        times[part] += ms
    total = sum(times.values()) or 1
    shares = (f"{part} {ms / total:.0%}" for part, ms in sorted(times.items(), key=lambda item: -item[1]))
    return f"In FP32 on this CPU, its time now goes to: {', '.join(shares)}."
