"""The likeliest way of a drive: a hidden Markov model after Newson and Krumm (2009), solved by Viterbi's method.

A *state* is a place on a link near a fix. A step costs what its links and turns do, which adds up along the way. So one
A* search from all the states of a fix at once finds the best way to each state of the next, where others search from
each. Three more choices keep a trace from being forced onto the map: a fix may be stray, it may be off the network,
and the way may break between two fixes.
"""

import numpy as np

from wayline.geodesy import Ints
from wayline.machine.compiled import ZERO, compiled, compiled_inline, compiled_lean
from wayline.roads.matching.road_map import Graph, Records
from wayline.roads.matching.states import MOST_STATES, NOTE, OFF_NETWORK, STATE, STRAY, add_states
from wayline.roads.network.arrays import NORTH_M
from wayline.roads.network.heap import pop, push

DETOUR_M, DETOUR_MPS, LONGEST_DETOUR_M = 15.0, 1.5, 130.0
"""A way costs 1 for each so many metres: the first, the fix's error, and the second for each second between fixes."""
STRAY_FIX, FIX_OFF_NETWORK, LEAVING, TURNING_ROUND = 11.0, 4.0, 4.5, 8.0
"""Costs. `LEAVING` is also that of coming back, and `TURNING_ROUND` is for doing so within a link."""
CIRCUITY, TOLL_OFF_NETWORK = 1.6, 0.002
"""A step off the network costs what a way of so many times the straight line would, on a road with that toll."""
HASTE, HASTE_COST = 2.0, 10.0
"""A way that takes more than so many times the step's time, at the usual speeds, costs this for each time more."""
ROAMING_MPS, LONGEST_ROAMING_M = 4.0, 1000.0
"""Sparse fixes leave time for a detour, so giving up on the roads costs as much more as a way of that length."""
ROAD_MPS, GROUND_MPS = 50.0, 100.0
"""No way is faster than the first, or between sparse fixes the second."""
SPARSE_S, DOUBTFUL_MPS = 45.0, 15.0
BEAM, MOST_KEPT = 9.0, 24
"""A state is dropped if it costs so much more than the best, or if so many are better."""
QUEUE, LINK_BITS, COST_UNITS = 1 << 16, 26, 4096
STEP = np.dtype(
    [(name, float) for name in ("rate", "straight_m", "east_m", "bound", "stray", "leaving")]
    + [(name, np.int64) for name in ("fix", "low", "high", "stop", "way_count")]
)
"""It leads from the states `low:high` to those of its `fix`, `high:stop`. `rate` is the cost of a metre, and `east_m`
the metres in a degree of longitude. A way that costs more than `bound` is no better than a break."""


@compiled
def match(graph: Graph, fixes: Records, matches: Records) -> Ints:
    """Fills in `matches`, and returns the path: the links of all pieces, one after the other."""
    notes, queue, step = np.zeros(len(graph.links), NOTE), np.empty(QUEUE, np.int64), np.zeros(1, STEP)
    states, ways, path = np.empty(4 * MOST_STATES, STATE), np.empty(2 * QUEUE, np.int64), np.empty(QUEUE, np.int64)
    own, first, used = step[0], ZERO, ZERO
    for i in range(len(fixes)):
        if fixes[i].is_first:
            first, own.stop, own.high, own.way_count = i, 0, 0, 0
        own.fix, own.low, own.high = i, own.high, own.stop
        states, ways = _with_room(states, own.high + 2 * MOST_STATES), _with_room(ways, own.way_count + QUEUE)
        own.stop = add_states(graph, fixes, i, notes, states, own.high)
        _measure(graph, fixes, own)
        off, off_before = _break(own, states)
        _keep_to_link(graph.links, fixes, own, notes, states)
        _search(graph, fixes, own, notes, states, queue)
        _keep_best(own, notes, states, ways, off, off_before)
        if i + 1 == len(fixes) or fixes[i + 1].is_first:
            path = _with_room(path, used + own.way_count + i + 1 - first)
            used = _trace_back(states, own.high, own.stop, ways, matches, first, i, path, used)
    return path[:used]


@compiled
def _with_room(rows: Records, count: int) -> Records:
    if count <= len(rows):
        return rows
    larger = np.empty(2 * count, rows.dtype)
    for row in range(len(rows)):
        larger[row] = rows[row]
    return larger


@compiled_lean
def _measure(graph: Graph, fixes: Records, step: Records) -> None:
    fix, last, north_m = fixes[step.fix], fixes[step.fix - (step.high > 0)], graph.frame[NORTH_M]
    step.east_m = north_m * np.cos(np.radians(fix.lat))
    step.straight_m = np.hypot((fix.lon - last.lon) * step.east_m, (fix.lat - last.lat) * north_m)
    step.rate = 1 / min(DETOUR_M + fix.error_m + DETOUR_MPS * (fix.time_s - last.time_s), LONGEST_DETOUR_M)
    roaming = step.rate * min(ROAMING_MPS * (fix.time_s - last.time_s), LONGEST_ROAMING_M)
    step.stray, step.leaving = STRAY_FIX + 2 * roaming, LEAVING + roaming


@compiled_inline
def _arrive(state: Records, cost: float, before: int, way: int, is_first: bool) -> None:
    if cost + state.miss < state.cost:
        state.cost, state.before, state.way, state.is_first = cost + state.miss, before, way, is_first


@compiled_inline
def _haste(usual_s: float, length_m: float, step: Records, fix: Records, last: Records) -> float:
    """If even the straight line between sparse fixes is too fast, their times are in doubt and not the way."""
    took_s = fix.time_s - last.time_s + 1
    if length_m > (GROUND_MPS if took_s > SPARSE_S else ROAD_MPS) * took_s + 4 * fix.error_m:
        return np.inf
    allowed_s = HASTE * max(took_s, (took_s > SPARSE_S) * step.straight_m / DOUBTFUL_MPS) + 0.4 * fix.error_m
    return float(HASTE_COST * max(usual_s / allowed_s - 1, 0.0))


@compiled_lean
def _break(step: Records, states: Records) -> tuple[float, int]:
    """Reaches each state from off the network. Returns the cost of staying off it, and the state before that."""
    off, off_before = np.inf if step.high else 0.0, -1
    across = step.straight_m * CIRCUITY * (step.rate + TOLL_OFF_NETWORK)
    for before in range(step.low, step.high):
        cost = states[before].cost + across + step.leaving * (states[before].link >= 0)
        if cost < off and states[before].fix == step.fix - 1:
            off, off_before = cost, before
    back = off + step.leaving * (step.high > 0)
    for state in states[step.high : step.stop]:
        _arrive(state, back, off_before, -1, True)
    step.bound = back + FIX_OFF_NETWORK
    return off + FIX_OFF_NETWORK, off_before


@compiled_lean
def _keep_to_link(links: Records, fixes: Records, step: Records, notes: Records, states: Records) -> None:
    """A fix may seem to slip back along its link by the errors of both."""
    fix = fixes[step.fix]
    for before in range(step.low, step.high):
        source = states[before]
        if source.link < 0:
            continue
        link, last = links[source.link], fixes[source.fix]
        if notes[source.link].fix == step.fix + 1:
            state = states[notes[source.link].state]
            ahead_m = state.along_m - source.along_m
            cost = ahead_m * (step.rate + link.toll) if ahead_m > 0 else ahead_m**2 / (4 * fix.error_m * last.error_m)
            _arrive(
                state, source.cost + cost + _haste(ahead_m * link.pace, ahead_m, step, fix, last), before, -1, False
            )
        if link.reverse >= 0 and source.fix == step.fix - 1 and notes[link.reverse].fix == step.fix + 1:
            cost = source.cost + step.straight_m * step.rate + TURNING_ROUND
            _arrive(states[notes[link.reverse].state], cost, before, -1, True)


@compiled_lean
def _search(graph: Graph, fixes: Records, step: Records, notes: Records, states: Records, queue: Ints) -> None:
    """Until each state is reached, or no way can be good enough. A link that is done has minus the search's number."""
    links, fix, search, rate, north_m = graph.links, fixes[step.fix], step.fix + 1, step.rate, graph.frame[NORTH_M]
    bound, spare = step.bound, 0.0
    for state in states[step.high : step.stop]:
        bound, spare = min(bound, state.cost + BEAM), max(spare, abs(state.aside_m) * rate - state.miss)
    size, waiting, before = ZERO, step.stop - step.high, step.low
    while waiting and (before < step.high or size):
        if before < step.high:  # First from the end of each state's link.
            source, link, came_from, before = before, np.int64(states[before].link), -1, before + 1
            if link < 0:
                continue
            cost, seconds, metres = states[source].cost, 0.0, 0.0
            left_m = links[link].length_m - states[source].along_m
        else:
            size -= 1
            entry = pop(queue, size)
            if (entry >> LINK_BITS) / COST_UNITS - spare > bound:
                break
            link = came_from = entry & (2**LINK_BITS - 1)
            note = notes[link]
            if note.search != search:
                continue
            note.search, source, cost, seconds = -search, note.source, note.cost, np.float64(note.seconds)
            metres, left_m = np.float64(note.metres), links[link].length_m
            if note.fix == search:
                state, waiting = states[note.state], waiting - 1
                last = fixes[states[source].fix]
                haste = _haste(seconds + state.along_m * links[link].pace, metres + state.along_m, step, fix, last)
                _arrive(state, cost + state.along_m * (rate + links[link].toll) + haste, source, link, False)
                bound = min(bound, state.cost + BEAM)
        cost, seconds = cost + left_m * (rate + links[link].toll), seconds + left_m * links[link].pace
        for turn in graph.turns[links[link].first_turn : links[link].stop_turn]:
            note, through = notes[turn.to], cost + turn.cost
            if note.search == -search or (note.search == search and note.cost <= through) or size == len(queue):
                continue
            note.search, note.came_from, note.source = search, came_from, source
            note.cost, note.seconds, note.metres = through, seconds, metres + left_m
            east, north = (links[turn.to].lon - fix.lon) * step.east_m, (links[turn.to].lat - fix.lat) * north_m
            at_least = through + rate * np.sqrt(east * east + north * north)
            push(queue, size, int(at_least * COST_UNITS) << LINK_BITS | turn.to)
            size += 1


@compiled_lean
def _keep_best(step: Records, notes: Records, states: Records, ways: Ints, off: float, off_before: int) -> None:
    """With their ways. After them come the states for a stray fix, and the one off the network. The least costs 0."""
    best, kept, spare = off, step.high, len(states) - 1
    for state in states[step.high : step.stop]:
        best = min(best, state.cost)
    for row in range(step.high, step.stop):
        if states[row].cost < best + BEAM:
            states[spare], at, kept = states[row], kept, min(kept + 1, step.high + MOST_KEPT)
            while at > step.high and states[at - 1].cost > states[spare].cost:
                states[at], at = states[at - 1], at - 1
            states[at] = states[spare]
    for state in states[step.high : kept]:
        link, state.way = state.way, step.way_count
        while link >= 0 and step.way_count < len(ways):
            ways[step.way_count], link = link, notes[link].came_from
            step.way_count += 1
        state.way_stop = step.way_count
    least = best
    for before in range(step.low, step.high):
        source, cost = states[before], states[before].cost + step.stray
        if source.link >= 0 and source.fix == step.fix - 1 and cost + step.straight_m * step.rate < best + BEAM:
            states[kept] = source
            states[kept].cost, states[kept].before, kept, least = cost, before, kept + 1, min(least, cost)
    state, step.stop = states[kept], kept + 1
    state.cost, state.link, state.fix, state.before = off, -1, step.fix, off_before
    for state in states[step.high : step.stop]:
        state.cost -= least


@compiled_lean
def _trace_back(
    states: Records, low: int, high: int, ways: Ints, matches: Records, first: int, last: int, path: Ints, used: int
) -> int:
    """From the best of the last states to the first fix. The path is written backwards, and then turned round."""
    row = -1
    for other in range(low, high):
        if states[other].fix == last and (row < 0 or states[other].cost < states[row].cost):
            row = other
    start = used
    for i in range(last, first - 1, -1):
        state, own = states[row], matches[i]
        own.at, own.is_first = OFF_NETWORK if state.link < 0 else STRAY if state.fix != i else used, state.is_first
        own.along_m, own.aside_m = state.along_m, state.aside_m
        if own.at >= 0 and state.is_first:
            path[used], used = state.link, used + 1
        elif own.at >= 0:
            for link in ways[state.way : state.way_stop]:
                path[used], used = link, used + 1
        row = state.before
    for at in range((used - start) // 2):
        path[start + at], path[used - 1 - at] = path[used - 1 - at], path[start + at]
    for own in matches[first : last + 1]:
        own.at = start + used - 1 - own.at if own.at >= 0 else own.at
    return used
