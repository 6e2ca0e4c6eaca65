"""Tiles, flows over time and motifs, with which every kind of dataset ends."""
