"""PostGIS: migrations, bulk loading and export."""
