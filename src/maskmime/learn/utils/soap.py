"""SOAP (Vyas et al. 2024): Adam, run in the eigenbases of each weight matrix's gradient covariances."""

import torch
from torch import Tensor, nn

from maskmime.learn.utils import distributed
from maskmime.learn.utils.formats import added_in
from maskmime.learn.utils.precision import product

_MOMENTUM = 0.9
_VARIANCE_DECAY = 0.99
_COVARIANCE_DECAY = 0.96
_COVARIANCE_EVERY = 3
_BASIS_EVERY = 48
_SETTLED = 500
"""After so many steps the bases drift slowly, and are refreshed a third as often."""
_WARM_UP = 50


class _Moments(nn.Module):
    """One parameter's statistics. For a matrix, `mean` and `variance` are held in the rotated basis."""

    mean: Tensor
    variance: Tensor
    row_covariance: Tensor
    column_covariance: Tensor
    row_basis: Tensor
    column_basis: Tensor

    def __init__(self, shape: torch.Size) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.zeros(shape))
        if len(shape) == 2:
            for side, size in zip(("row", "column"), shape, strict=True):
                self.register_buffer(f"{side}_covariance", torch.zeros(size, size))
                self.register_buffer(f"{side}_basis", torch.eye(size))

    def direction(self, gradient: Tensor, step: int, stagger: int) -> Tensor:
        matrix = gradient.ndim == 2
        if matrix:
            if step < _WARM_UP or (step + stagger) % _COVARIANCE_EVERY == 0:
                self.row_covariance.addmm_(gradient, gradient.T, beta=_COVARIANCE_DECAY)
                self.column_covariance.addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)
            if step in (1, 2, 4, 8, 16) or (step + stagger) % (_BASIS_EVERY * (1 + 2 * (step > _SETTLED))) == 0:
                self._refresh_bases()
            gradient = product(self.row_basis.T, gradient, self.column_basis)
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.variance.mul_(_VARIANCE_DECAY).addcmul_(gradient, gradient, value=1 - _VARIANCE_DECAY)
        direction = self.mean / self.variance.sqrt().add_(1e-10)
        return product(self.row_basis, direction, self.column_basis.T) if matrix else direction

    def _refresh_bases(self) -> None:
        """One step of subspace iteration on each side, with the moments carried over."""
        mean = self.row_basis @ self.mean @ self.column_basis.T
        sides = (self.row_covariance, self.row_basis), (self.column_covariance, self.column_basis)
        for dim, (covariance, basis) in enumerate(sides):
            image = covariance @ basis
            image = image / (image.abs().max() + 1e-30) + 1e-7 * basis
            order = (image * basis).sum(0).argsort(descending=True)
            basis.copy_(torch.linalg.qr(image[:, order]).Q)
            self.variance.copy_(self.variance.index_select(dim, order))
        self.mean.copy_(self.row_basis.T @ mean @ self.column_basis)


class Soap(nn.Module):
    """A module, so that `state_dict` holds all that a resumed run needs."""

    steps: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        # A checkpoint numbers the moments in this order, with the encoders' and then each later format's last.
        named = sorted(network.named_parameters(), key=lambda pair: (added_in(pair[0]), "senses" in pair[0].split(".")))
        self.targets = [weight for _, weight in named]
        self.moments = nn.ModuleList(_Moments(target.shape) for target in self.targets)
        self.register_buffer("steps", torch.tensor(0))
        self.skipped = 0

    def step(self, lr: float) -> None:
        """Descend along the gradients, clipped to norm 1, and clear them. Gradients that are not finite are skipped.

        The main rank alone descends, and hands out the result: unlike processors would each round in their own way.
        """
        with torch.no_grad():
            distributed.average_gradients(self.targets)
            if nn.utils.clip_grad_norm_(self.targets, 1.0).isfinite():
                step = int(self.steps.add_(1))
                lr *= min(1, step / _WARM_UP) * (1 - _VARIANCE_DECAY**step) ** 0.5 / (1 - _MOMENTUM**step)
                for stagger, (target, moments) in enumerate(zip(self.targets, self.moments, strict=True)):
                    if target.grad is not None and distributed.is_main():
                        assert isinstance(moments, _Moments)
                        target.add_(moments.direction(target.grad, step, stagger), alpha=-lr)
                distributed.broadcast(self.targets)
            else:
                self.skipped += 1
        for target in self.targets:
            target.grad = None
