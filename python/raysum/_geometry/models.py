"""The models by which a projection weighs the voxels."""

from typing import Any, Literal, cast

from .. import _arguments, _core

Model = Literal["joseph", "footprint"]

MODELS = {"joseph": _core.Model.joseph, "footprint": _core.Model.footprint}


def checked_model(model: Any) -> Model | None:
    """The option ``model``, where None lets Raysum choose."""
    if model is None:
        return None
    _arguments.choice("model", model, list(MODELS))
    return cast(Model, str(model))
