"""The schedule and the streets, as the network that the later stages read."""
