"""One Airflow DAG for each taxi dataset with trips and scenarios: a bounded trial of streaming dispatch."""

from datetime import UTC, datetime
from typing import Any, get_args

from airflow.sdk import DAG, Param, task

from wayline.datasets.registry import registered
from wayline.taxi.settings import Settings, Strategy


def add_trial(dataset: Settings) -> None:
    @task
    def trial(params: Any = None) -> dict[str, Any]:
        from wayline.taxi.streaming.trial import run_trial

        chosen = {"strategy": params["strategy"]} if params["strategy"] else {}
        scenario = dataset.scenario(params["scenario"]).model_copy(update=chosen)
        return run_trial(dataset, scenario, params["seconds"], params["rate"])

    names, strategies = [scenario.name for scenario in dataset.fixed_scenarios()], get_args(Strategy.__value__)
    with DAG(
        f"trial_{dataset.name}",
        schedule=None,
        start_date=datetime(1970, 1, 1, tzinfo=UTC),
        max_active_runs=1,
        params={
            "scenario": Param(names[0], type="string", enum=names),
            "strategy": Param(
                None,
                "How the nearest taxis are found.",
                type=["null", "string"],
                enum=[None, *strategies],
                values_display={"null": "As in the scenario"} | {name: name for name in strategies},
            ),
            "seconds": Param(60, "How long requests are sent.", type="number", minimum=1, maximum=3600),
            "rate": Param(10, "Requests a second.", type="number", minimum=0.01, maximum=5000),
        },
        tags={"wayline", "taxi", "streaming"},
    ):
        trial()


for dataset in registered("taxi"):
    if isinstance(dataset, Settings) and dataset.source.path and dataset.fixed_scenarios():
        add_trial(dataset)
