"""Each link's time, fitted to the durations of trips of which only the ends are known.

A trip takes the sum of its links' times, by a factor for its hour. A link's time is its usual one, by a factor for each
group that it is in: its class, areas of several sizes, and its street in its direction. Each of those factors is held
near 1, so a street with few trips is like its area and class. The trips are routed again on the times found.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack

from wayline import keys
from wayline.geodesy import DEGREE_M, Floats, Ints
from wayline.roads.matching.road_map import Roads
from wayline.taxi.routing.calibration import HOURS
from wayline.taxi.speeds.routes import Routes

ROUNDS, STEPS = 2, 60
GROUP_SPREAD, TRIP_SPREAD, CLOSE = 0.2, 0.25, 0.2
"""As logarithms: how much a group and a trip are expected to differ. Beyond `CLOSE` an error counts by its size, and
no longer by its square, so that odd trips weigh little."""
ENDS_S = 10.0
"""For the way to the first junction and from the last."""


def fitted_link_times_s(roads: Roads, routes: Routes, duration_s: Floats, hour: Ints) -> Floats:
    """`duration_s` and `hour` are those of `routes.trips`. The times are right in proportion to each other."""
    usual_s, groups = roads.usual_s, _groups(roads)
    link_s, found, taken = usual_s, np.zeros(groups.shape[1] + HOURS), None
    for _ in range(ROUNDS):
        fastest = routes.fastest(link_s)
        taken = fastest if taken is None else (taken + fastest) / 2
        known = usual_s, groups, taken, np.log(duration_s), hour
        found = minimize(_loss, found, known, "L-BFGS-B", jac=True, options={"maxiter": STEPS}).x
        link_s = usual_s * np.exp(groups @ found[:-HOURS])
    return link_s


def _loss(
    logs: Floats, usual_s: Floats, groups: csr_array, taken: csr_array, observed: Floats, hour: Ints
) -> tuple[float, Floats]:
    """With its gradient. `logs` are those of the groups' factors, and then of the hours'."""
    of_groups, link_s = logs[:-HOURS], usual_s * np.exp(groups @ logs[:-HOURS])
    trip_s = taken @ link_s + ENDS_S
    errors = np.log(trip_s) + logs[-HOURS:][hour] - observed
    sizes = np.hypot(errors, CLOSE)
    slopes = errors / sizes / TRIP_SPREAD
    by_group = (link_s * ((slopes / trip_s) @ taken)) @ groups + of_groups / GROUP_SPREAD**2
    loss = sizes.sum() / TRIP_SPREAD + (of_groups**2).sum() / (2 * GROUP_SPREAD**2)
    return loss, np.r_[by_group, np.bincount(hour, slopes, HOURS)]


def _groups(roads: Roads) -> csr_array:
    """A row for each link, and a column for each group."""
    first, last = (roads.points[own, :2] for own in (roads.point_bounds[:-1], roads.point_bounds[1:] - 1))
    scale = DEGREE_M * np.array([np.cos(np.radians(first[:, 1].mean())), 1])
    middle_m, heading = (first + last) / 2 * scale, np.rint(np.arctan2(*((last - first) * scale).T) / (np.pi / 4)) % 8
    kind, street = keys.ranks(roads.links["road_class"])[0], np.column_stack([roads.streets, heading])
    large, middling, small = (middle_m // size_m for size_m in (2000, 1000, 500))
    members = []
    for parts in ([kind], [large], [small], [middling, kind], [street], [street, small]):
        group = np.unique(np.column_stack(parts), axis=0, return_inverse=True)[1]
        members.append(csr_array((np.ones(len(group)), (np.arange(len(group)), group))))
    return csr_array(hstack(members))
