# What each setting means. settings.md is made from this file and from the code, which gives the keys and the defaults.
Every kind:
  name: It can have up to 63 letters, digits, `_`, `-` and `.`.
  kind: "`transit`, `trajectories`, `taxi` or [a kind of your own](../tasks/kinds.md)."
  timezone: The zone of dates, and of times that have no offset. It is required, but transit takes the GTFS agency's.
  source.path: A [file, folder, glob or URL](input-files.md), or a list of them. It is required unless the source is live.
  source.live: Whether the rows arrive through the [collector](../tasks/live.md). Trajectories cannot.
  source.columns: "A mapping `{field: column}` for [column names](input-files.md#columns) that wayline does not recognise."
  source.id_from_path: >-
    Takes the vehicle or object id from the `file`'s name without its ending, from its `folder`'s name, or from the
    bracketed part of a regular expression such as `'new_(\w+)'`, which is searched from that folder on.
  source.keep_columns: >-
    Columns of your own to keep as text. PostGIS stores them as JSON in `extra`, and `export` writes them as columns.
    Other columns are dropped, and the run names them.
  source.ignore_offset: Whether times are local, whatever offset they claim. Epochs are not affected.
  source.period: The [dates](datasets.md#dates) that the files cover, as one date or `[first, last]`.
  source.time_format: >-
    A `strptime` pattern such as `%d/%m/%Y %H:%M`, or `spreadsheet` for day numbers such as `46069.5`. The
    [usual forms](input-files.md#values) need none.
  source.day_first: >-
    `true` reads `03/04/2026` as 3 April. Without it, a date with a part above 12 in any file decides. If there is none,
    or both orders occur, the run fails.
  source.encoding: A code page such as `windows-1250`, where it is not [detected](input-files.md#encodings).
  source.delimiter: One character, or `tab`. Without it, it is detected.
  source.decimal: The decimal mark. Without it, it is detected.
  source.crs: >-
    The [coordinate system](input-files.md#coordinates) of x and y, such as `EPSG:28992`. `EPSG:4326` says that
    [doubtful degrees](datasets.md#misplaced-files) are right.
  quality.checks.NAME.min_value: "[Overrides](../tasks/quality.md#overrides) the lower limit of a check."
  quality.checks.NAME.max_value: Overrides its upper limit.
  quality.checks.NAME.mostly: Overrides the share of rows that must pass it.
  quality.checks.NAME.severity: Overrides what happens when it fails.
  quality.suites: Files with [your own checks](../tasks/quality.md#your-own-checks).
  schedule.every: "`daily`, or an interval from `1m` to `12h`. `schedule: daily` is short for it. See [Schedules](../tasks/airflow.md#schedules)."
  schedule.delay_minutes: How long after the end of a date its run starts.
  retention_days: How long the lake [keeps](../tasks/airflow.md#retention) a date's files.
  periods: The [periods of the day](datasets.md#periods-and-day-types) by which measures are grouped.
  day_types: Your own types of day, each with its days of the week or its dates.
  holidays: Dates with their names.
  tiles.h3: The resolution of the H3 cells that are the tiles, unless you give a path.
  tiles.path: A map layer of [your own polygons](library.md#tessellations).
  tiles.id_column: Its column of tile ids.
  tiles.crs: &crs Its coordinate system, if the file names none or a wrong one.
  tiles.layer: &layer The layer to read, if the file has several.
  streets.path: An OpenStreetMap file or any line layer, for the [maps](../tasks/reports.md#maps) and for the context of transit pings.
  streets.name_column: Its column of street names.
  streets.crs: *crs
  streets.layer: *layer
  time_slots.window: The length of the [time slots](library.md#flows) of flows, such as `15m`, `1h` or `1w`. `none` leaves time undivided.
  time_slots.offset: Shifts the slots. With `4h`, a day starts at 04:00.
  motifs.window: The length of the slots of motifs. Without `motifs`, they are the time slots, or days if those are shorter.
  motifs.offset: Shifts them.
  categories.NAME.of: The part of the local time that this [category](library.md#flows) labels. Categories split the flows further.
  categories.NAME.spans: Each label, with its list of values, its range or `default`.
  min_objects: Aggregate views [withhold](../tasks/privacy.md#the-threshold) what fewer distinct objects make. Each taxi trip is one object.

Transit:
  source.trip_id_pattern: A regular expression whose group captures the GTFS trip id within the feed's id, such as `'MTA_(.*)'`.
  source.poll.url: A feed that the collector [fetches](../tasks/live.md#polling).
  source.poll.headers: The headers that it sends.
  source.poll.every_s: The time between its requests.
  source.poll.timeout_s: How long it waits for an answer.
  source.keep_days: The collector [drops](../tasks/live.md#the-store) the pings of older dates.
  gtfs: A zip file, a folder or a URL, or a [list of them](transit.md#schedules).
  gtfs_encoding: The [encoding](input-files.md#encodings) of GTFS files that are not in Unicode.
  cleaning.max_missing_s: A trip that lacks this many seconds of pings is incomplete.
  cleaning.interval_s: The expected time between pings. Without it, it is the date's median.
  cleaning.incomplete_trips: "`drop` rejects the pings of incomplete trips, as the paper does."
  cleaning.max_speed_mps: A ping that implies a higher speed is rejected as a jump. Without it, the limit is 50, or 100 if the GTFS has trains.
  matching.use_trip_ids: "`false` [identifies trips](transit.md#matching) by position and time alone."
  context.move_m: A vehicle is moving if it is farther than this from its previous ping, or makes more in 5 s.
  context.stop_radius_m: How close a ping must be to count as at a stop.
  context.route_buffer_m: How close it must be to count as on the route.
  context.cell_m: Routes are cut into cells of this length, and each cell gets one street.
  context.intersection_radius_m: How close a ping must be to count as at an intersection.
  stop_visits.max_gap_s: Stops that are passed during a longer [gap](transit.md#stop-visits) get no times. Without it, the limit follows the time between pings.
  on_time.early_s: A visit that is earlier than this is early.
  on_time.late_s: A visit that is later than this is late.
  on_time.timepoints_only: Whether punctuality counts only the timepoints.
  bunching_share: A headway under this share of the scheduled one is bunched.
  predictions.every_s: "The time between the moments at which a date is [replayed](predictions.md#replay). `predictions: true` takes the defaults. Live predictions follow every ping."
  predictions.horizon_s: How far ahead the table `predictions` reaches. The served feed reaches to the end of the next trip.
  trip_updates.path: "The [agency's own predictions](predictions.md#the-agencys-trip-updates), as a file, folder, glob or URL. `trip_updates: PATH` is short for it."
  trip_updates.live: Whether they arrive through the collector. `poll` implies it.
  trip_updates.poll.url: A TripUpdates feed that the collector fetches.
  trip_updates.poll.headers: The headers that it sends.
  trip_updates.poll.every_s: The time between its requests.
  trip_updates.poll.timeout_s: How long it waits for an answer.
  trip_updates.columns: &as_source As in `source`.
  trip_updates.ignore_offset: *as_source
  trip_updates.time_format: *as_source
  trip_updates.day_first: *as_source
  trip_updates.encoding: *as_source
  trip_updates.delimiter: *as_source

Trajectories:
  source.view: Set it if your rows [are already](trajectories.md) stays or trips.
  source.where: "A [row filter](input-files.md#the-row-filter), as `{column: value}` or `{column: [values]}`."
  source.polyline.column: A column that holds a [line of points](input-files.md#polylines) in each row.
  source.polyline.every_s: The time from one of its points to the next.
  source.polyline.lat_first: Whether its points have the latitude first.
  cleaning.max_speed_mps: A fix that implies a higher speed is rejected as a jump. Lower it for objects that do not fly.
  cleaning.max_accuracy_m: Fixes that report a worse accuracy are rejected.
  stays.method: "[`robust`](trajectories.md#robust-stays) tells silences and stray fixes from travel. `published` is the method of SENDAS, and the default with scikit-mobility's convention."
  stays.radius_m: A stay lies within this distance of its first fix, or with the robust method of its centre.
  stays.min_minutes: A stay lasts at least this long, with [two exceptions](trajectories.md#robust-stays).
  stays.max_gap_minutes: A longer gap between fixes ends a stay, and no move or merged stay spans it. The default is 720 for the published method and for given stays. `null` removes the limit.
  stays.convention: Whose [definition](library.md#stays-and-moves) of a stay to follow.
  places.radius_m: Stays this close together belong to one place.
  modes.run_mps: The top speed of a [leg](trajectories.md#legs) on foot.
  modes.bike_mps: The top speed of a leg by bicycle.
  modes.ways: GTFS feeds and OpenStreetMap files, from which rides get their submodes, and slow ones their mode.
  roads: An OpenStreetMap file, to whose [streets](streets.md) road travel is matched. It is also the background of maps.
  fleet: "`true` if the objects are vehicles, so that [all their movement](streets.md#what-is-road-travel) is matched."
  speeds.by: Whether `street_speeds` divides the day by `period` or by `hour`. `export` follows it without a new run.
  matrix.by: Whether [`od_matrix`](matrix.md) divides the day by `period` or by `hour`. By default by hour if `time_slots.window` is at most `1h` and `periods` is not set.
  matrix.weights: A table of `object_id` and `weight`, which [expands](matrix.md#weights) the matrix.
  matrix.population: A table of `tile_id` and `population`, which expands it by where people live.
  privacy.pseudonyms: Whether ids are [replaced](../tasks/privacy.md#pseudonyms) as the files are read.
  privacy.min_objects: Another place to write `min_objects`. If both are there, the greater holds.
  privacy.grid_m: The width of a cell in [`shared_trips`](../tasks/privacy.md#trips-to-share).
  privacy.home_grid_m: The width of the cell at an end that is the person's home.
  publish_points: "`false` keeps the fixes in the lake and out of PostGIS."

Taxi:
  roads: An OpenStreetMap file, whose routing graph is built once in `WAYLINE_CACHE`. It is not used if `WAYLINE_OSRM_URL` is set.
  zones.path: The polygons that the trips' zone ids refer to. Without `zones`, they are the tiles.
  zones.id_column: Their column of zone ids.
  zones.crs: *crs
  zones.layer: *layer
  seed: The random seed for the points drawn within zones, and for the times drawn where they are rounded.
  travel_time_factor: The ratio of real travel time to OSRM's free-flow time. `auto` fits a factor for each hour of each date.
  street_speeds: "A file of the table `street_speeds`, [to drive at](taxi.md#travel-times). `auto` fits speeds to the trips, and `none` keeps OSRM's."
  cleaning.max_road_distance_m: A trip is rejected as `off_network` if either end is farther than this from a road.
  scenarios[].name: The scenario's name. Without `scenarios` you get only flows.
  scenarios[].policy: "[`optimal`, `greedy`](taxi.md#policies), or [your own](../tasks/fleet.md#adding-a-policy) as `file.py:Class`."
  scenarios[].taxis: "The number of taxis, a list for a [sweep](../tasks/fleet.md#sweeps), or `{serve: 0.95}` for a [search](../tasks/fleet.md#the-search)."
  scenarios[].capacity: The seats in each taxi.
  scenarios[].max_wait_s: The longest time from request to pickup.
  scenarios[].max_delay_s: How much later a rider may arrive than by driving directly at the time of the request. It includes the wait.
  scenarios[].batch_s: The time between decisions. Each decision handles one batch of requests.
  scenarios[].boarding_s: How long a taxi stands at each pickup, which allows for getting in and out. The published methods have 0.
  scenarios[].candidates: "How many taxis are shortlisted for each request: the nearest for `greedy`, and the cheapest for `optimal`."
  scenarios[].strategy: How the nearest taxis are found. `index` runs in process and the others on Spark, and all find the same taxis.
  scenarios[].nearest: How many of the nearest taxis with a free seat `optimal` evaluates for each request. Without it, that is all with `index`, and otherwise 50.
  scenarios[].silent_s: In live dispatch, a taxi that has sent nothing for this long gets no new riders.
  scenarios[].min_similarity: The share of a new route that must follow a taxi's route for `greedy` to pool them.
  scenarios[].rebalance: Whether the policy may move idle taxis.
  scenarios[].reassign: Whether a rider who is still waiting may be given another taxi. In live dispatch, none is.
  scenarios[].seed: The random seed for the taxis' starting places.
  scenarios[].from_form: Airflow's trigger form sets this on the scenario that it has changed or added.
