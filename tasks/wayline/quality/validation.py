"""Runs suites with Great Expectations and builds their Data Docs."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from wayline.errors import SettingsError
from wayline.quality.suites import Suite


class Validator:
    """One gate's validations. The context lives in memory, since a file context would store connection details."""

    def __init__(self, run_id: str, site: Path) -> None:
        site.mkdir(parents=True, exist_ok=True)
        # Each site would otherwise hold its own 4 MB of fonts and images.
        (site.parents[2] / "_static").mkdir(exist_ok=True)
        with suppress(FileExistsError):
            (site / "static").symlink_to("../../../_static")
        builder: Any = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(site)},
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
            data_docs_sites={"gate": builder},
        )
        self._context = gx.get_context(project_config=config, mode="ephemeral")
        self._run_id = run_id
        self._suites: dict[tuple[Path, str], gx.ExpectationSuite] = {}

    def validate(
        self, suite: Suite, batch: str, frame: Any, result_format: Mapping[str, Any]
    ) -> list[ExpectationValidationResult]:
        """`frame` is a pandas or a Spark DataFrame, and `batch` names it in the Data Docs."""
        sources, name = self._context.data_sources, f"{batch}_{len(self._context.data_sources.all())}"
        source = sources.add_spark(name, persist=False) if hasattr(frame, "sparkSession") else sources.add_pandas(name)
        data = source.add_dataframe_asset(batch).add_batch_definition_whole_dataframe(batch)
        definition = gx.ValidationDefinition(name=name, data=data, suite=self._added(suite))
        results = self._context.validation_definitions.add(definition).run(
            batch_parameters={"dataframe": frame},
            result_format=dict(result_format),
            # Without a time, it would parse one from the name, and may take its random end for an offset.
            run_id=gx.RunIdentifier(run_name=self._run_id, run_time=datetime.now(UTC)),
        )
        for result in results.results:
            # An expectation that raises would look like one that the data failed.
            if problem := _exception(result.exception_info or {}):
                check = result.expectation_config.meta["name"]  # type: ignore[union-attr]
                raise SettingsError(f"{suite.file}: check {check} cannot be evaluated: {problem}")
        return list(results.results)

    def configurations(self, suite: Suite) -> list[Any]:
        return list(self._added(suite).expectation_configurations)

    def build_docs(self, only: Collection[str] | None = None) -> None:
        """With `only`, the suites of other names and their results get no pages."""
        suites: list[Any] = self._context.expectations_store.list_keys()
        results: list[Any] = self._context.validation_results_store.list_keys()
        pages = [key for key in suites if only is None or key.name in only]
        pages += [key for key in results if key.expectation_suite_identifier in pages]
        if pages:
            self._context.build_data_docs(resource_identifiers=pages)

    def _added(self, suite: Suite) -> gx.ExpectationSuite:
        if (key := (suite.file, suite.name)) not in self._suites:
            try:
                built = gx.ExpectationSuite(name=suite.name, expectations=suite.expectations)
                self._suites[key] = self._context.suites.add(built)
            except (ValueError, TypeError, gx.exceptions.GreatExpectationsError) as error:
                raise SettingsError(f"{suite.file}: {error.__cause__ or error}") from None
            # Great Expectations drops an expectation that it cannot build, and only logs it.
            kept = {item.meta["name"] for item in built.expectations if item.meta}
            for item in suite.expectations:
                if item["meta"]["name"] not in kept:
                    raise SettingsError(f"{suite.file}: {item['type']} is unknown, or does not take {item['kwargs']}")
        return self._suites[key]


def _exception(info: Mapping[str, Any]) -> str | None:
    """The report is flat for an expectation as a whole, and keyed by metric otherwise."""
    for report in (info, *info.values()):
        if hasattr(report, "get") and report.get("raised_exception"):
            return str(report.get("exception_message"))
    return None
