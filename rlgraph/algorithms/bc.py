from typing import ClassVar

from rlgraph import nn


@nn.algorithm
class BC(nn.Offline):
    """Behaviour cloning: a policy that imitates the log's actions. It needs no rewards."""

    gamma: ClassVar[float] = 0.0  # type: ignore[misc]  # These are no keys here.
    normalize_reward: ClassVar[bool] = False  # type: ignore[misc]

    reads_outcomes = False

    def learn(self, batch: nn.Batch) -> None:
        loss = self.imitation_loss(self.forward(batch.obs, training=True), batch)
        self.report(actor_loss=loss)
        self.minimize(loss, self.group("actor", self.model.weights.parameters(self.model.nodes)))
