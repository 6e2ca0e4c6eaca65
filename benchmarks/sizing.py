"""The smallest fleet that serves 95% of a real Manhattan morning within 5 minutes, and one that is 3% smaller."""

from benchmarks.harness import Bench, command
from benchmarks.taxi_day import database, manhattan

NEEDS_SERVICES = False
TRIPS, LIMITS = "2013-03-01_morning.csv.gz", {"max_wait_s": 300}
RESULTS = "SELECT scenario, taxis, served_share, worst_hour_share FROM scenario_results ORDER BY taxis"


def measure(bench: Bench) -> None:
    sized = {"name": "least", "taxis": {"serve": 0.95}} | LIMITS
    bench.time("the run", lambda: print(command("run", manhattan(bench, TRIPS, sized))), 0)
    with database() as own:
        trials = {name: rest for name, *rest in own.execute(RESULTS)}
        [(minimum,)] = own.execute("SELECT minimum_fleet FROM taxi_demand")
    taxis, share, worst = trials["least"]
    bench.note("the answer", f"{taxis} taxis serve {share:.2%}, and {worst:.2%} in the worst hour")
    bench.note("simulations", len(trials), "at most 8", len(trials) <= 8)
    bench.note("they served", ", ".join(f"{own[1]:.1%} with {own[0]}" for own in trials.values()))
    bench.note("minimum fleet without pooling or waiting", f"{minimum:,}")
    print(command("run", manhattan(bench, TRIPS, sized, {"name": "smaller", "taxis": round(0.97 * taxis)} | LIMITS)))
    with database() as own:
        taxis, share, _ = {name: rest for name, *rest in own.execute(RESULTS)}["smaller"]
    bench.note("a fleet 3% smaller", f"{taxis} taxis serve {share:.2%}", "under 95%", share < 0.95)
