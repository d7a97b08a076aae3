"""Checks of the settings that the analyses share."""

from collections.abc import Mapping, Sequence
from numbers import Real

from qa_lib.analysis.predictions import Predictions
from qa_lib.errors import InputError

Systems = Mapping[str, Predictions] | Sequence[Predictions]


def named(systems: Systems, setting: str) -> dict[str, Predictions]:
    """Predictions by name. Those in a list are numbered."""
    if isinstance(systems, Sequence):
        systems = {f"system {number}": system for number, system in enumerate(systems, 1)}
    if not (isinstance(systems, Mapping) and {type(one) for one in systems.values()} == {Predictions}):
        raise InputError(f"{setting} must be a list or a dict of one or more Predictions.")
    return dict(systems)


def require_shares(**settings: float) -> None:
    for name, value in settings.items():
        if not isinstance(value, Real) or not 0 < value < 1:
            raise InputError(f"{name} must be above 0 and below 1, not {value!r}.")
