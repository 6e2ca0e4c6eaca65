"""The taxis nearest to each client, in memory or on Spark."""
