"""Cutting sorted values into the segments of least cost, when each segment also costs a fixed penalty.

A segment's cost is Q - S^2 / W, from the sums of w, w x and w x^2 over it. Those are differences of running sums, and
the two terms may all but cancel. So each running sum is kept as two floats, a high and a low part, which hold 32
digits. They run outwards from the middle value, so that an outlier swamps no sum of ordinary values.
"""

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.runtime.types import Array

WEIGHT, SUM, SQUARES, PARTS = 0, 2, 4, 6
"""Where each high part stands in a row of running sums. Its low part follows. PARTS is the length of a row."""

_HARMLESS = 1e4  # cancelling to this fraction leaves 12 digits
_NOISE = 2.0**-100  # the rounding of a cost, as a share of the running sums
_SPLITTER = 2.0**27 + 1


@kernel
def add_up(
    values: Array,  # read: n, ascending, about their middle one, and at most 1 in size
    weights: Array,  # read: n, positive and at most 1
    sums: Array,  # written: (n + 1) x PARTS, so that row j less row i is the sum over values[i:j]
) -> None:
    middle = len(values) // 2
    for part in range(PARTS):
        sums[middle, part] = 0.0
    for at in range(middle, len(values)):
        _add(sums, at, at + 1, values[at], weights[at])
    for at in range(middle - 1, -1, -1):
        _add(sums, at + 1, at, values[at], -weights[at])


@kernel
def cut_cheapest(
    sums: Array,  # read: (n + 1) x PARTS
    penalty: float,  # read
    totals: Array,  # scratch: n + 1, the least cost of the values before each place
    previous: Array,  # scratch: n + 1, where the last of those segments starts
    queue: Array,  # scratch: (n + 1) x 2, places where a last segment may start, each with the first end that it suits
    cuts: Array,  # written: n + 1, and starts with the cuts from n down to 0
) -> int:
    """Returns the number of segments.

    Once a later start beats an earlier one for some end, it does so for every later end.
    So the starts that can still win form a queue, in which each suits a range of ends.
    """
    n = len(sums) - 1
    totals[0] = 0.0
    queue[0, 0] = 0
    queue[0, 1] = 1
    front = signed(0)
    back = signed(0)
    for place in range(1, n + 1):
        while front < back and queue[front + 1, 1] <= place:
            front += 1
        previous[place] = queue[front, 0]
        totals[place] = totals[previous[place]] + _cost(sums, previous[place], place, penalty) + penalty
        if place == n or not _beats(sums, totals, penalty, place, queue[back, 0], n):
            continue
        end = max(queue[back, 1], place + 1)
        while _beats(sums, totals, penalty, place, queue[back, 0], end):
            back -= 1
            if back < front:
                break
            end = max(queue[back, 1], place + 1)
        if back >= front:
            end = _first_win(sums, totals, penalty, place, queue[back, 0], end)
        back += 1
        queue[back, 0] = place
        queue[back, 1] = end
    count = 0
    cuts[0] = n
    while cuts[count] > 0:
        cuts[count + 1] = previous[cuts[count]]
        count += 1
    return count


@kernel
def total_cost(
    sums: Array,  # read: (n + 1) x PARTS
    cuts: Array,  # read: ascending places
) -> float:
    total = 0.0
    for at in range(1, len(cuts)):
        total += _cost(sums, cuts[at - 1], cuts[at], 0.0)
    return total


@kernel
def spread_to_ends(
    values: Array,  # read: n, ascending
    weights: Array,  # read: n
    places: Array,  # read: ascending from 0 to n, with a stretch of values between each two
    ends: Array,  # written: stretch x 2, its lowest and its highest value
    end_weights: Array,  # written: stretch x 2, which have the stretch's weight and its mean
) -> None:
    for stretch in range(len(ends)):
        low = ends[stretch, 0] = values[places[stretch]]
        high = ends[stretch, 1] = values[places[stretch + 1] - 1]
        at_low = at_high = 0.0
        for at in range(unsigned(places[stretch]), unsigned(places[stretch + 1])):
            at_low += weights[at] * ((high - values[at]) / (high - low) if low < high else 0.5)
            at_high += weights[at] * ((values[at] - low) / (high - low) if low < high else 0.5)
        end_weights[stretch, 0] = at_low
        end_weights[stretch, 1] = at_high


@inlined
def _first_win(sums: Array, totals: Array, penalty: float, later: int, earlier: int, lost: int) -> int:
    """The first end at which the later start wins. It is seldom far past `lost`, so steps double and then halve."""
    won = len(sums) - 1
    step = 1
    while lost + 1 < won:
        end = min(lost + step, (lost + won) // 2)
        step = min(2 * step, won)
        if _beats(sums, totals, penalty, later, earlier, end):
            won = end
        else:
            lost = end
    return won


@inlined
def _beats(sums: Array, totals: Array, penalty: float, later: int, earlier: int, end: int) -> bool:
    ours = totals[unsigned(later)] + _cost(sums, later, end, penalty)
    return ours < totals[unsigned(earlier)] + _cost(sums, earlier, end, penalty)


@inlined
def _cost(sums: Array, start: int, end: int, penalty: float) -> float:
    """The weighted squares of values[start:end] about their mean, to 12 digits of that plus the penalty."""
    first = unsigned(start)
    last = unsigned(end)
    weight = (sums[last, WEIGHT] - sums[first, WEIGHT]) + (sums[last, WEIGHT + 1] - sums[first, WEIGHT + 1])
    total = (sums[last, SUM] - sums[first, SUM]) + (sums[last, SUM + 1] - sums[first, SUM + 1])
    squares = (sums[last, SQUARES] - sums[first, SQUARES]) + (sums[last, SQUARES + 1] - sums[first, SQUARES + 1])
    cost = squares - total / weight * total
    return cost if weight > 0 and squares <= _HARMLESS * (cost + penalty) else _careful_cost(sums, start, end)


@kernel
def _careful_cost(
    sums: Array,  # read: (n + 1) x PARTS
    start: int,  # read
    end: int,  # read
) -> float:
    """`_cost` where its terms cancel. It is not inlined, since seven copies would take long to compile."""
    weight, weight_low = _between(sums, start, end, signed(WEIGHT))
    total, total_low = _between(sums, start, end, signed(SUM))
    squares, squares_low = _between(sums, start, end, signed(SQUARES))
    if not weight > 0:  # too light to show beside the others
        return 0.0
    mean = total / weight
    product, error = _product(mean, weight)
    remainder = (total - product) + (total_low - error - mean * weight_low)  # the sum of w (x - mean)
    product, error = _product(mean, total)
    cost = (squares - product) + (squares_low - error - mean * total_low) - mean * remainder
    running = abs(sums[unsigned(start), SQUARES]) + abs(sums[unsigned(end), SQUARES])
    return cost if cost > _NOISE * running else 0.0  # or else the rounding of one outlier could outweigh all costs


@inlined
def _between(sums: Array, start: int, end: int, part: int) -> tuple[float, float]:
    first = unsigned(start)
    last = unsigned(end)
    high, error = _sum(sums[last, part], -sums[first, part])
    return _sum(high, error + (sums[last, part + 1] - sums[first, part + 1]))


@inlined
def _add(sums: Array, known: int, new: int, value: float, weight: float) -> None:
    moment, moment_low = _product(weight, value)
    square, square_low = _product(moment, value)
    terms = (weight, 0.0), (moment, moment_low), (square, square_low + moment_low * value)
    for number in range(len(terms)):
        part = 2 * number
        high, error = _sum(sums[known, part], terms[number][0])
        sums[new, part], sums[new, part + 1] = _sum(high, error + (sums[known, part + 1] + terms[number][1]))


@inlined
def _sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@inlined
def _product(a: float, b: float) -> tuple[float, float]:
    """The rounded product, and exactly what the rounding lost. Halves of 26 bits multiply without rounding."""
    a_high = _SPLITTER * a - (_SPLITTER * a - a)
    b_high = _SPLITTER * b - (_SPLITTER * b - b)
    a_low = a - a_high
    b_low = b - b_high
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
