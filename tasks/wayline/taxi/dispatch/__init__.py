"""Which taxi serves which request. Instants are seconds since 1970, and a taxi is its row in the fleet."""

from wayline.taxi.dispatch.dispatcher import Decision, Dispatcher
from wayline.taxi.dispatch.fleet import Fleet
from wayline.taxi.dispatch.plans import Plan, Request
from wayline.taxi.dispatch.policy import Assignment, Batch, Context, Move, Policy, Transfer

__all__ = [
    "Assignment",
    "Batch",
    "Context",
    "Decision",
    "Dispatcher",
    "Fleet",
    "Move",
    "Plan",
    "Policy",
    "Request",
    "Transfer",
]
