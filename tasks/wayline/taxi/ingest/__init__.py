"""From files of trips to dated rows."""
