"""Where each turn of a reply's context stands in the two graphs, seen from the turn being answered."""

import torch
from torch import Tensor

# Along the reply links. The answered turn is followed by what it answers, what that answers, and all further up.
OTHER_BRANCH, BELOW, ANSWERED, FAR_ABOVE = 0, 1, 2, 5
# Among the speakers. The addressed one wrote what the answered turn answers, and is the likeliest to reply.
OTHER_SPEAKER, SAME_SPEAKER, ADDRESSED_SPEAKER = 0, 1, 2
THREAD_PLACES = (ADDRESSED_SPEAKER + 1) * (FAR_ABOVE + 1)


def thread_places(speaker_ids: Tensor, reply_edges: Tensor, answered: Tensor, by_speaker: bool) -> Tensor:
    """A number under `THREAD_PLACES` for each turn, counted through the batch."""
    is_turn = speaker_ids >= 0
    graphs, speakers = is_turn.nonzero()[:, 0], speaker_ids[is_turn]
    nodes = torch.arange(len(graphs), device=graphs.device)
    parents = nodes.index_put((reply_edges[1],), reply_edges[0])  # a turn that answers none is its own parent
    target = answered[graphs]
    places, above_target, above_node = torch.full_like(nodes, OTHER_BRANCH), target, nodes
    for steps in range(speaker_ids.shape[1]):
        places = places.masked_fill(
            (places == OTHER_BRANCH) & (nodes == above_target), min(ANSWERED + steps, FAR_ABOVE)
        )
        places = places.masked_fill((places == OTHER_BRANCH) & (above_node == target), BELOW)
        above_target, above_node = parents[above_target], parents[above_node]
    if not by_speaker:
        return places
    # Only equal numbers count, since the numbers themselves tell who replies.
    others = torch.where(speakers == speakers[parents[target]], ADDRESSED_SPEAKER, OTHER_SPEAKER)
    return places + (FAR_ABOVE + 1) * torch.where(speakers == speakers[target], SAME_SPEAKER, others)
