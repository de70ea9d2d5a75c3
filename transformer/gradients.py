"""The forward and backward pass of one micro-batch."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from transformer.model import Transformer
from transformer.packing import Batch

# (states, embedding, gold, smoothing) -> (loss, negative log-likelihood), each summed over tokens
OutputLoss = Callable[[Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor]]


class Backpropagation:
    """Adds a micro-batch's gradient to `gradients`, and its loss and log-likelihood to `totals`."""

    def __init__(
        self,
        model: Transformer,
        output_loss: OutputLoss,
        smoothing: float,
        gradients: dict[str, Tensor],
        totals: Tensor,
    ) -> None:
        self.model = model
        self._output_loss = output_loss
        self._smoothing = smoothing
        self._gradients = gradients
        self._totals = totals

    def halves(self, batch: Batch, scale: Tensor) -> Iterator[None]:
        """Pauses once, when the decoder's gradient is complete and can be sent to the other workers."""
        model = self.model
        encoded = model.encode(batch.source, batch.encoder_scope)
        memory = encoded.detach().requires_grad_()
        states = model.decode(batch.target, batch.decoder_scope, memory, batch.cross_scope)
        loss, nll = self._output_loss(states, model.embedding.weight, batch.gold, self._smoothing)
        self._totals += torch.stack([loss, nll]).detach()
        (memory_gradient,) = self._accumulate(loss, scale, "decoder", memory)
        yield
        self._accumulate(encoded, memory_gradient, "encoder")

    def _accumulate(
        self, output: Tensor, gradient: Tensor, stack: str, *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        parameters = {
            name: parameter
            for name, parameter in self.model.named_parameters()
            if name.startswith((stack, "embedding"))
        }
        found = torch.autograd.grad(output, [*parameters.values(), *inputs], gradient)
        torch._foreach_add_([self._gradients[name] for name in parameters], found[: len(parameters)])
        return found[len(parameters) :]
