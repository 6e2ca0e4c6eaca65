"""A copy of OSRM's streets and turns in arrays, on which a route takes a tenth of the engine's time.

A *street* runs from one junction or obstacle to the next. Street s has the *links* 2s, in the order of its points, and
2s + 1, against it. A *turn* leads from the *mark* of one link, which is a point well within it, to that of the next.
"""
