"""The ledger of runs and of their dates, and one step's view of a run."""
