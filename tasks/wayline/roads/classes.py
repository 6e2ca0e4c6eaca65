"""The classes of road that vehicles use, as OpenStreetMap names them, with their speeds in free flow."""

USUAL_KMH = {
    **{"motorway": 90, "trunk": 70, "primary": 50, "secondary": 45, "tertiary": 40, "unclassified": 30},
    **{"motorway_link": 50, "trunk_link": 45, "primary_link": 35, "secondary_link": 30, "tertiary_link": 30},
    **{"residential": 27, "road": 27, "busway": 30, "living_street": 15, "service": 15},
}
