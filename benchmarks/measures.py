"""Each measure over visits, beside scikit-mobility's on the same visits: those of the cabs of San Francisco."""

import numpy as np

import wayline.trajectories as wt
from benchmarks import peers
from benchmarks.harness import Bench

NEEDS_SERVICES = False
TOLERANCE = 0.001
"""scikit-mobility has a slightly smaller Earth, and takes a centre as the mean of the degrees."""


def measure(bench: Bench) -> None:
    points = wt.Instants.from_points(bench.shared("sf-cabs/points.parquet"), timezone="UTC", drop_invalid=True)
    visits = points.clean().stays(wt.StayRule(method="robust")).visits()
    rows, ours, ranked = visits.to_pandas(), visits.measures().to_pandas(), visits.frequency().to_pandas()
    found = peers.run(peers.SKMOB, "skmob_individuals", {"visits": rows[["object_id", "start_time", "lon", "lat"]]})
    theirs = found["measures"].sort_values("uid")
    bench.note("visits", f"{len(rows):,} of {len(ours)} cabs, to {len(ranked):,} places")
    # Where the second and the third place have as many visits, the two libraries may take different ones.
    top = ranked.pivot(index="object_id", columns="rank", values="visits")
    is_clear, steps = (top[2] != top[3]).to_numpy(), rows.dropna(subset="jump_m")
    frequency = found["frequency"].sort_values(["uid", "location_frequency"], ascending=[True, False])
    pairs = {
        "jump lengths": (steps["jump_m"], 1000 * np.concatenate(theirs["jump_lengths"].tolist())),
        "waiting times": (steps["wait_s"], np.concatenate(theirs["waiting_times"].tolist())),
        "frequencies in order of rank": (ranked["frequency"], frequency["location_frequency"]),
        "distinct places at the end": (
            rows.groupby("object_id")["places_so_far"].last(),
            theirs["number_of_locations"],
        ),
        "radii of gyration": (ours["radius_of_gyration_m"], 1000 * theirs["radius_of_gyration"]),
        "2-radii of gyration, without ties": (
            ours["k_radius_of_gyration_m"][is_clear],
            1000 * theirs["k_radius_of_gyration"][is_clear],
        ),
        **{
            f"{kind} entropies": (ours[f"{kind}_entropy"], theirs[f"{kind}_entropy"])
            for kind in ("random", "uncorrelated", "real")
        },
    }
    for what, (own, other) in pairs.items():
        bench.same(f"{what} that agree within 0.1%", np.isclose(own, other, TOLERANCE).sum(), len(other))
