"""What MLflow loads a registered model with. This file and `transformer/` are copied into each model."""

from typing import Any

from transformer import Translator


class TextModel:
    """Takes one column of sentences, or a list of them, and returns their translations."""

    def __init__(self, folder: str) -> None:
        self._translator = Translator.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[str]:
        # MLflow has checked the input against the signature, and made it a DataFrame.
        return self._translator.translate(model_input.iloc[:, 0].tolist())


def _load_pyfunc(folder: str) -> TextModel:
    return TextModel(folder)
