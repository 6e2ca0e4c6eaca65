"""Travel by road: which parts of trips it is, and the streets that they took."""
