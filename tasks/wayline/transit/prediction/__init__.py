"""Arrival predictions: one predictor, which the collector runs live and the DAG replays, and the scoring of any."""
