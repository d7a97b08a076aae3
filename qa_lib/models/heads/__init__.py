"""The heads, by name.

Each is built from the embedder's width and a `HeadConfig`, and maps `States` to start and end logits,
[B, 1 + C, 2]. The model masks them.
"""

from collections.abc import Callable

from torch import nn

from qa_lib.config import HeadConfig
from qa_lib.models.heads.aoa import AoAHead, RescaleHead
from qa_lib.models.heads.bidaf import BidafHead
from qa_lib.models.heads.qanet import QANetHead
from qa_lib.models.heads.simple import ConvHead, LinearHead, NoHead

HEADS: dict[str, Callable[[int, HeadConfig], nn.Module]] = {
    "none": NoHead,
    "linear": LinearHead,
    "conv": ConvHead,
    "bidaf": BidafHead,
    "qanet": QANetHead,
    "aoa": AoAHead,
    "aoa-rescale": RescaleHead,
}
