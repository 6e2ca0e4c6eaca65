"""The figures behind the report's streets: speeds by link, corridor and time, and the hours that were lost."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd

from wayline.database.frames import frame_of
from wayline.reports.day import Day
from wayline.reports.withheld import WITNESSES, of_enough

CONGESTED = 0.75
"""Time is lost on a link whose median speed is below this share of free flow. Drivers differ by less."""
TIME = ["day_type", "period"]
LINKS = """
    SELECT link_id, street_name, road_class, way_id, length_m, free_flow_mps, ST_AsBinary(geom) AS geom,
           ST_ClusterDBSCAN(geom, 0.005, 1) OVER (PARTITION BY coalesce(street_name, way_id) ORDER BY link_id) AS part
    FROM wayline_internal.free_flow_speeds f, LATERAL (
        SELECT street_name, road_class, way_id, length_m, geom FROM street_links l
        WHERE (l.dataset, l.version, l.link_id) = (f.dataset, f.version, f.link_id) OFFSET 0) AS link
    WHERE dataset = %(dataset)s AND free_flow_mps IS NOT NULL AND objects >= %(min_objects)s ORDER BY link_id"""
"""Streets of one name that lie some 500 m apart are other corridors."""
SUMS = """
    SELECT {key}, count(*) AS passes, count(DISTINCT object_id) AS objects, sum(distance_m) AS metres,
           sum(distance_m / speed_mps) AS seconds, sum(distance_m / free_flow_mps) AS free_s,
           sum(step_s) AS steps_s{more}
    FROM street_passes JOIN day_types USING (dataset, date) JOIN day_divisions USING (dataset)
    JOIN unnest(%(links)s::text[], %(corridors)s::int[], %(free)s::float8[]) AS l (link_id, corridor, free_flow_mps)
        USING (link_id),
    LATERAL (SELECT wayline_internal.period_at(enter_time, timezone, starts, periods) AS period,
                    extract(hour FROM enter_time AT TIME ZONE timezone)::int AS hour) AS clock
    WHERE dataset = %(dataset)s AND date = ANY(%(days)s) AND speed_mps IS NOT NULL
    GROUP BY {key} {having} ORDER BY {key}"""
MEDIAN = ", percentile_cont(0.5) WITHIN GROUP (ORDER BY speed_mps) AS speed_mps"
UPPER_MEDIAN = "percentile_disc(0.5) WITHIN GROUP (ORDER BY speed_mps DESC)"
"""The higher of two in the middle, so that one vehicle's stop is no congestion."""
SLOW_HOURS = SUMS.format(
    key="link_id, corridor, date, day_type, period, hour",
    more=f", {UPPER_MEDIAN} AS speed_mps, {WITNESSES}",
    having=f"HAVING {UPPER_MEDIAN} < {CONGESTED} * min(free_flow_mps)",
)


@dataclass(frozen=True)
class Congestion:
    """Of the links that enough objects drove on the dates of `day`. `before` are those that it is compared with."""

    day: Day
    before: list[date]

    @cached_property
    def links(self) -> pd.DataFrame:
        """By link_id, with its `corridor` and its sums. Free flow is the higher of the two ranges'."""
        links = self._free_flow(self.day.dates)
        if self.before and len(links):
            earlier = self._free_flow(self.before)["free_flow_mps"].reindex(links.index)
            links["free_flow_mps"] = links["free_flow_mps"].mask(earlier > links["free_flow_mps"], earlier)
        links["corridor"] = links.groupby([links["street_name"].fillna(links["way_id"]), "part"]).ngroup()
        return links.join(self.enough(self._sums(links, ["link_id"], self.day.dates)).set_index("link_id"), how="inner")

    def sums(self, *key: str, days: list[date] | None = None) -> pd.DataFrame:
        """passes, objects, metres, seconds, free_s and steps_s; for a link also its median speed_mps."""
        return self._sums(self.links, list(key), days or self.day.dates)

    def enough(self, sums: pd.DataFrame) -> pd.DataFrame:
        return sums[sums["objects"] >= self.day.min_objects]

    @cached_property
    def by_period(self) -> pd.DataFrame:
        return self.sums("link_id", *TIME)

    @cached_property
    def _slow_hours(self) -> pd.DataFrame:
        """Each congested hour of a link, with its hours_lost. A lone vehicle needs others of its period to agree."""
        key, slow = ["link_id", *TIME], self._of_links(SLOW_HOURS, self.links, self.day.dates)
        shared = self.by_period[self.by_period["objects"] > 1].set_index(key)["speed_mps"].rename("usual_mps")
        slow = slow.join(shared, key).join(self.links["free_flow_mps"], "link_id")
        speed = slow["speed_mps"].where(slow["objects"] > 1, slow[["speed_mps", "usual_mps"]].max(axis=1, skipna=False))
        slow["hours_lost"] = (slow["metres"] / speed - slow["free_s"]) / 3600
        return slow[speed < CONGESTED * slow["free_flow_mps"]]

    def hours_lost(self, *key: str) -> pd.Series:
        """For the groups in which enough objects lost time."""
        shown = of_enough(self.day, self._slow_hours, list(key), "passes")
        return shown.groupby(list(key))["hours_lost"].sum().astype(float)

    @cached_property
    def corridors(self) -> pd.DataFrame:
        """With its name, link_km, sums and hours_lost, the most first; and its worst hour with the speed in that."""
        by_corridor = self.links.assign(name=self.links["street_name"].fillna(_unnamed(self.links))).groupby("corridor")
        found = self.sums("corridor").set_index("corridor")
        found = found.assign(
            name=by_corridor["name"].first(),
            link_km=by_corridor["length_m"].sum() / 1000,
            hours_lost=self.hours_lost("corridor").reindex(found.index, fill_value=0),
        )
        key = ["corridor", "day_type", "hour"]
        hours = self.sums(*key).join(self.hours_lost(*key), key).dropna(subset="hours_lost")
        worst = hours.sort_values("hours_lost", kind="stable").groupby("corridor").last()
        worst = worst.assign(worst_mps=worst["metres"] / worst["seconds"])[["day_type", "hour", "worst_mps"]]
        return found.join(worst).sort_values("hours_lost", ascending=False, kind="stable")

    def _sums(self, links: pd.DataFrame, key: list[str], days: list[date]) -> pd.DataFrame:
        return self._of_links(SUMS.format(key=", ".join(key), more=MEDIAN * ("link_id" in key), having=""), links, days)

    def _of_links(self, query: str, links: pd.DataFrame, days: list[date]) -> pd.DataFrame:
        own = {"links": links.index, "corridors": links["corridor"], "free": links["free_flow_mps"]}
        parameters = self.day.parameters() | {"days": days} | {name: values.tolist() for name, values in own.items()}
        with self.day.database.transaction(force_rollback=True):
            # With statistics older than the dataset, the planner expects few passes, and would loop over the links.
            self.day.database.execute("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")
            return frame_of(self.day.database.execute(query, parameters))

    def _free_flow(self, days: list[date]) -> pd.DataFrame:
        database = self.day.database
        with database.transaction(force_rollback=True):
            query = "SELECT set_config('wayline.first_date', %s, true), set_config('wayline.last_date', %s, true)"
            database.execute(query, [str(min(days)), str(max(days))])
            return frame_of(database.execute(LINKS, self.day.parameters())).set_index("link_id")


def _unnamed(links: pd.DataFrame) -> pd.Series:
    return "Unnamed " + links["road_class"].str.replace("_", " ") + ", way " + links["way_id"]
