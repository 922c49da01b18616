"""Run a command over the topology. The ledger gives the order and judges the returns."""

from saltext.ledger.rollout.request import Request
from saltext.ledger.rollout.run import Rollout

__all__ = ["Request", "Rollout"]
