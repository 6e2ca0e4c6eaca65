"""The Airflow tasks that perform steps. They import a step only when they run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from airflow.sdk import Asset, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from wayline.errors import InputError, SettingsError

READ_AS = {"day_tiles": "tiles", "od_flow_parts": "od_flows", "tile_flow_parts": "tile_flows", "motif_parts": "motifs"}
"""Tables of daily parts, and the views that users read them through."""


class Step(BaseOperator):
    """Calls `function`, given as 'module:function', and records it under `name`."""

    template_fields = ("run",)

    def __init__(self, *, run: Any, name: str, function: str, arguments: Mapping[str, Any], **options: Any) -> None:
        super().__init__(**options)
        self.run, self.name, self.function, self.arguments = run, name, function, arguments

    def execute(self, context: Context) -> None:
        from wayline.pipeline import ledger

        with no_retry_on_bad_input():
            print(summary := ledger.perform(self.run, self.name, self.function, **self.arguments))
        if ledger.has_nothing_left(self.run):
            raise AirflowSkipException(summary)


class Publish(Step):
    """The step after which the tables have changed: for DAGs that wait on them, and for OpenLineage."""

    def execute(self, context: Context) -> None:
        from wayline.pipeline import ledger

        super().execute(context)
        days: list[Any] = [str(day) for day in ledger.published_by(self.run)]
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {"run_id": self.run, "dates": days}

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from wayline.orchestration.open_lineage import published_lineage

        return published_lineage(self.run)


def assets(dataset: str, tables: Sequence[str]) -> list[Asset]:
    names = [READ_AS.get(table, table) for table in (*tables, "row_counts", "rejects")]
    return [Asset(f"{dataset}.{name}", f"wayline://{dataset}/{name}", group=dataset) for name in names]


@contextmanager
def no_retry_on_bad_input() -> Iterator[None]:
    try:
        yield
    except (InputError, SettingsError) as error:
        raise AirflowFailException(str(error)) from None
