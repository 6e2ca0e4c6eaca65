"""From files of vehicle positions to rows that have a service date."""
