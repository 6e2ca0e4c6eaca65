"""Trajectories as typed objects, in memory or on Spark. `wayline.trajectories` exports the public names."""
