"""An agency's own TripUpdates: predictions to be scored, and its word on what was cancelled or skipped."""
