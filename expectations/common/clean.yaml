# Checks on the cleaned rows of every kind of dataset. docs/tasks/quality.md lists the measures.
meta: {gate: gate_clean}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: rows_accounted_for}
    description: Rows read must equal rows kept plus rows rejected.
    kwargs: {column: rows_unaccounted, min_value: 0, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: any_rows
      says: "No row survived cleaning."
    description: A date needs rows that survive cleaning.
    kwargs: {column: rows_kept, min_value: 1}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: enough_rows
      says: "So few rows were kept ({number}) that part of the input may be missing."
    description: So few rows suggest that part of the input is missing.
    kwargs: {column: rows_kept, min_value: 100}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: reject_share
      says: "{share} of the rows were rejected, duplicates aside."
    description: The share of rows rejected, duplicates aside.
    kwargs: {column: reject_share, max_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: usual_reject_share
      says: "{share} of the rows were rejected, duplicates aside."
    description: The share of rows rejected, duplicates aside.
    kwargs: {column: reject_share, max_value: 0.1}
    severity: warning
