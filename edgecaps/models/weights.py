"""A network's weights, to and from safetensors."""

import safetensors.torch

from edgecaps.core.errors import ModelError
from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import WEIGHTS, ModelFolder
from edgecaps.models.network import Network


def weights_from_network(network: Network) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in network.state_dict().items()})


def network_from_folder(folder: ModelFolder[Card]) -> Network:
    network = Network(folder.card.architecture)
    try:
        network.load_state_dict(safetensors.torch.load(folder.read(WEIGHTS)))
    except RuntimeError as error:
        raise ModelError(
            f"The model folder {folder.path} is damaged: its weights do not fit its architecture. Copy it again."
        ) from error
    return network.eval()
