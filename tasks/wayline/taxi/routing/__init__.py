"""Trips on the roads: their direct routes, travel times and the fleet that they need without pooling."""
