"""The Sedona joins between reference layers: streets with each other, and routes with streets."""

import numpy as np
import pyarrow as pa
import pyproj
import shapely
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf

from wayline import keys
from wayline.geodesy import Floats, Ints, to_degrees
from wayline.reading.layers import Lines

TOUCH_M = 0.5
# A street at a wider angle than this crosses the route; the route does not follow it.
MIN_ALIGNMENT = np.cos(np.radians(46))
# What a right angle, and the lack of a name, are worth in metres of distance.
ANGLE_M, UNNAMED_M = 30, 10


class Plane:
    """Metres east and north of a centre, in which Sedona's planar distances are true across a region."""

    def __init__(self, lon: float, lat: float) -> None:
        self._projection = pyproj.Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84")

    def project(self, degrees: Floats) -> Floats:
        return np.stack(self._projection(degrees[:, 0], degrees[:, 1]), axis=1)

    def unproject(self, metres: Floats) -> Floats:
        return np.stack(self._projection(metres[:, 0], metres[:, 1], inverse=True), axis=1)


def meeting_points(spark: SparkSession, streets: Lines, plane: Plane) -> pa.Table:
    """Where a street meets another: `street` (its row), x, y, and `arms`: 1 if it ends there, otherwise 2.

    In OpenStreetMap, streets meet only where they share a node, so a bridge meets nothing that it crosses.
    """
    geometry = shapely.to_wkb(shapely.transform(streets.geometry, plane.project))
    table = pa.table({"street": np.arange(len(geometry)), "wkb": pa.array(geometry, pa.binary())})
    lines = spark.createDataFrame(table).selectExpr("street", "ST_GeomFromWKB(wkb) AS line")
    others = sf.broadcast(lines.selectExpr("street AS other", "line AS other_line"))
    pairs = lines.join(others, sf.expr(f"ST_DWithin(line, other_line, {TOUCH_M})")).where("street <> other")
    if streets.noded:
        shared = "ST_Dump(ST_Intersection(ST_Points(line), ST_Points(other_line)))"
    else:
        ends = "array(ST_StartPoint({0}), ST_EndPoint({0}))"
        touching = f"filter({ends}, p -> ST_Distance(p, {{1}}) <= {TOUCH_M})"
        # Lines that overlap are one street drawn twice, as under a second name.
        pairs = pairs.withColumn("common", sf.expr("ST_Intersection(line, other_line)")).where("ST_Length(common) = 0")
        shared = (
            f"concat(ST_Dump(common), {touching.format('line', 'other_line')}, {touching.format('other_line', 'line')})"
        )
    points = pairs.selectExpr("street", "line", f"explode({shared}) AS p").where("NOT ST_IsEmpty(p)")
    from_end = "least(ST_Distance(p, ST_StartPoint(line)), ST_Distance(p, ST_EndPoint(line)))"
    arms = f"IF({from_end} <= {TOUCH_M} AND NOT ST_IsClosed(line), 1, 2) AS arms"
    return points.selectExpr("street", "ST_X(p) AS x", "ST_Y(p) AS y", arms).distinct().toArrow()


def streets_of_cells(
    spark: SparkSession, streets: Lines, plane: Plane, begins: Floats, ends: Floats, buffer_m: float
) -> Ints:
    """For each cell of a route, given by its ends in space, the row of the street that it follows, or -1."""
    begins, ends = (plane.project(np.stack(to_degrees(points), axis=1)) for points in (begins, ends))
    # Routes share most of their streets, and variants of a route most of their cells.
    distinct, cell_of = np.unique(np.hstack([begins, ends]).round(1), axis=0, return_inverse=True)
    cells = _segments(spark, distinct[:, :2], distinct[:, 2:], cell=np.arange(len(distinct)))
    cells = cells.selectExpr(
        "cell", "dx AS cell_dx", "dy AS cell_dy", "ST_Point((x0 + x1) / 2, (y0 + y1) / 2) AS centre"
    )

    degrees, owner = shapely.get_coordinates(streets.geometry, return_index=True)
    vertices, first = plane.project(degrees), np.flatnonzero(owner[1:] == owner[:-1])
    unnamed = np.equal(streets.name, None)[owner[first]]  # type: ignore[call-overload]
    # Where one street is drawn under two names, the shorter line has the local name and the longer a road number.
    length = shapely.length(streets.geometry)[owner[first]]
    pieces = _segments(spark, vertices[first], vertices[first + 1], street=owner[first], unnamed=unnamed, length=length)
    pieces = pieces.withColumn("piece", sf.expr("ST_MakeLine(ST_Point(x0, y0), ST_Point(x1, y1))"))

    near = cells.join(sf.broadcast(pieces), sf.expr(f"ST_DWithin(centre, piece, {float(buffer_m)})"))
    near = near.withColumn("alignment", sf.expr("least(abs(dx * cell_dx + dy * cell_dy), 1)"))
    score = f"round(ST_Distance(centre, piece) + {ANGLE_M} * sin(acos(alignment)) + IF(unnamed, {UNNAMED_M}, 0), 1)"
    chosen = near.where(sf.col("alignment") >= MIN_ALIGNMENT).groupBy("cell")
    found = chosen.agg(sf.expr(f"min(struct({score}, length, street)).street AS street")).toArrow()
    street = np.full(len(distinct), -1)
    street[keys.integers(found["cell"])] = keys.integers(found["street"])
    return street[cell_of.ravel()]


def _segments(spark: SparkSession, begins: Floats, ends: Floats, **columns: object) -> DataFrame:
    """Straight pieces with their ends, and their direction as a unit vector."""
    step = ends - begins
    direction = step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True), 1e-9)
    values = np.hstack([begins, ends, direction]).T
    return spark.createDataFrame(
        pa.table(dict(zip(("x0", "y0", "x1", "y1", "dx", "dy"), values, strict=True)) | columns)
    )
