"""Transit in the report on a range of dates, from the network down to routes, stops and segments."""
