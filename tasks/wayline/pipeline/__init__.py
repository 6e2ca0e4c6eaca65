"""The steps that all kinds of dataset share: ingest, clean, gate and publish."""
