"""Live feeds: the collector that receives them, and the sender that replays recorded data to it."""
