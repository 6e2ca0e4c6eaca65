"""The route types of GTFS and its extended ones, by the names that TIDES has for them."""

import numpy as np
import pyarrow as pa

from wayline.geodesy import Ints

# Each entry names the codes from its key on.
_NAMES = {
    0: ("Tram / Streetcar / Light rail", "Subway / Metro", "Rail", "Bus", "Ferry", "Cable tram", "Aerial lift",
        "Funicular"),
    11: ("Trolleybus", "Monorail"),
    100: ("Railway Service", "High Speed Rail Service", "Long Distance Trains", "Inter Regional Rail Service",
        "Car Transport Rail Service", "Sleeper Rail Service", "Regional Rail Service", "Tourist Railway Service",
        "Rail Shuttle (Within Complex)", "Suburban Railway", "Replacement Rail Service", "Special Rail Service",
        "Lorry Transport Rail Service", "All Rail Services", "Cross-Country Rail Service",
        "Vehicle Transport Rail Service", "Rack and Pinion Railway", "Additional Rail Service"),
    200: ("Coach Service", "International Coach Service", "National Coach Service", "Shuttle Coach Service",
        "Regional Coach Service", "Special Coach Service", "Sightseeing Coach Service", "Tourist Coach Service",
        "Commuter Coach Service", "All Coach Services"),
    400: ("Urban Railway Service", "Metro Service", "Underground Service"),
    404: ("All Urban Railway Services",),
    700: ("Bus Service", "Regional Bus Service", "Express Bus Service", "Stopping Bus Service", "Local Bus Service",
        "Night Bus Service", "Post Bus Service", "Special Needs Bus", "Mobility Bus Service",
        "Mobility Bus for Registered Disabled", "Sightseeing Bus", "Shuttle Bus", "School Bus",
        "School and Public Service Bus", "Rail Replacement Bus Service", "Demand and Response Bus Service",
        "All Bus Services"),
    800: ("Trolleybus Service",),
    900: ("Tram Service", "City Tram Service", "Local Tram Service", "Regional Tram Service",
        "Sightseeing Tram Service", "Shuttle Tram Service", "All Tram Services"),
    1000: ("Water Transport Service",),
    1100: ("Air Service",),
    1200: ("Ferry Service",),
    1300: ("Aerial Lift Service", "Telecabin Service", "Cable Car Service", "Elevator Service", "Chair Lift Service",
        "Drag Lift Service", "Small Telecabin Service", "All Telecabin Services"),
    1400: ("Funicular Service",),
    1500: ("Taxi Service", "Communal Taxi Service", "Water Taxi Service", "Rail Taxi Service", "Bike Taxi Service",
        "Licensed Taxi Service", "Private Hire Service Vehicle", "All Taxi Services"),
    1700: ("Miscellaneous Service",),
    1702: ("Horse-drawn Carriage",),
}  # fmt: skip
ROUTE_TYPES = {first + n: name for first, names in _NAMES.items() for n, name in enumerate(names)}
_LIKE = {300: 109, 403: 400, 405: 12, 500: 401, 600: 402}
"""The codes that TIDES lacks, or that have gone out of use."""


def in_words(codes: Ints) -> pa.Array:
    """An extended type without a name of its own has that of its hundred."""
    distinct, rows = np.unique(codes, return_inverse=True)
    tried = ([code, code // 100 * 100 or -1] for code in distinct.tolist())
    names = [next(filter(None, (ROUTE_TYPES.get(_LIKE.get(code, code)) for code in own)), None) for own in tried]
    return pa.array(names, pa.string()).take(rows)
