"""The model families that can be trained."""

from ...models.base.configuration_base import EMOTION, RESPONSE
from ...pretrained.loading import model_kind
from ..arguments import ModelArguments
from .compm import CoMPMFamily
from .cosmic import CosmicFamily
from .family import Family
from .gsn import GSNEmotionFamily, GSNResponseFamily
from .transfertransfo import TransferTransfoFamily

# Per task and `model_type`.
FAMILIES: dict[str, dict[str, Family]] = {
    EMOTION: {"compm": CoMPMFamily(), "cosmic": CosmicFamily(), "gsn": GSNEmotionFamily()},
    RESPONSE: {"gsn": GSNResponseFamily(), "transfertransfo": TransferTransfoFamily()},
}


def find_family(arguments: ModelArguments) -> Family:
    """The family of a new model, or of a trained one."""
    families = FAMILIES[arguments.task]
    if arguments.model in families:
        return families[arguments.model]
    return families[model_kind(arguments.model, arguments.task, revision=arguments.revision)[0].model_type]
