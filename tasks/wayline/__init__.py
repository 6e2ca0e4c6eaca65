"""Raw positions of buses, people and taxis to validated PostGIS tables with lineage."""

__version__ = "0.1.0"
