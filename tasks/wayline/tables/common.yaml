# The tables that every kind of dataset has. wayline/tables/contract.py explains the keys.

row_counts:
  description: At each stage, rows read equal rows kept plus rows rejected.
  headline: false
  columns:
    stage: {type: text, required: true, description: "The stage. clean covers the source's rows."}
    outcome: {type: text, required: true, description: "read, kept or rejected."}
    reason: {type: text, description: Why the rows were rejected.}
    rows: {type: bigint, required: true, description: Number of rows.}

rejects:
  description: Rejected rows. Duplicates are only counted here, in row_counts, and listed in the lake.
  key: [source_file, source_row]
  headline: false
  columns:
    reason: {type: text, required: true, description: The rule that the row broke.}
    source_file: {type: text, required: true, description: The input file.}
    source_row:
      type: bigint
      required: true
      description: Line number in a text file, counting the header; otherwise the record number, from 1.
    object_id: {type: text, description: "The row's vehicle or object, where it could be read."}
    time: {type: timestamptz, description: "The row's time, where it could be read."}
    lon: {type: double precision, unit: degrees, description: "Longitude in degrees, WGS 84."}
    lat: {type: double precision, unit: degrees, description: "Latitude in degrees, WGS 84."}

day_inputs:
  description: The files from which each published date was made.
  key: [role, source_file]
  headline: false
  columns:
    role: {type: text, required: true, description: "The setting that names the file, such as source, gtfs or streets."}
    source_file:
      type: text
      required: true
      description: The file's name; for a member of an archive, the archive's name and then the member's.
    source_file_id: {type: bigint, description: "The id that the file's rows carry."}
    path: {type: text, required: true, description: Where the file was read.}
    sha256: {type: text, required: true, description: "Hash of the file, or of the archive that holds it."}
    rows: {type: bigint, description: Rows of the file that count towards this date.}
    notes:
      type: jsonb
      description: 'For the whole file: the columns used, those dropped, and counts of unreadable values.'

day_versions:
  description: The version of each reference layer that a published date joins to.
  key: [layer]
  headline: false
  columns:
    layer: {type: text, required: true, description: The reference table.}
    version: {type: text, required: true, description: Its version.}

duplicates:
  description: The rows that were rejected as copies of others.
  stored: lake
  columns:
    reason: {type: text, required: true, description: Always duplicate.}
    source_file: {type: text, required: true, description: The input file.}
    source_row: {type: bigint, required: true, description: The line or record in it.}

reject_counts:
  description: Each partition's rejected rows, by reason.
  stored: lake
  columns:
    reason: {type: text, required: true, description: The rule that they broke.}
    rows: {type: bigint, required: true, description: Their number.}
