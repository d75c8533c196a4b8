"""What the steps of the screens take for one row, in nanoseconds on one Zen 5 core. Only their ratios matter."""


def share_scored(k: int) -> float:
    """Of the rows, in a usual pass of Hamerly's method."""
    return min(1.0, 0.5 + k / 1000)


def float32_scoring(k: int, d: int) -> float:
    return 0.35 * d + k * (d + 2) / 105


def coding(d: int, *, bytewise: bool) -> float:
    return d * (0.35 if bytewise else 0.2)


def coded_scoring(k: int, d: int, *, bytewise: bool) -> float:
    return k * (0.085 + d * (0.0027 if bytewise else 0.0049))


def coded_pass(k: int, d: int, rechecks: float, *, bytewise: bool, grouped: bool) -> float:
    """A usual pass of a fit, by Yinyang or else by Hamerly's method, given the rechecks in a pass without bounds."""
    scoring = coded_scoring(k, d, bytewise=bytewise)
    scoring = 0.4 * scoring + 0.03 * k + 10 if grouped else share_scored(k) * scoring
    reading = 10 + d * (0.035 if bytewise else 0.07) + min(2.0, rechecks) * 0.07 * d  # a code; for a tie, the row too
    return scoring + reading + 0.6 * rechecks * rechecking(d)


def rechecking(d: int) -> float:
    """One centroid in float64."""
    return 5 + 0.12 * d


def projecting(d: int, columns: int) -> float:
    return d * (0.3 + 0.005 * columns)


def searching(columns: int, boxed: int, leaves: float = 3, nodes: float = 2) -> float:
    """The tree. Without counts, the least that a search takes."""
    return 10 + 0.3 * columns + leaves * (2.5 + 0.42 * columns) + nodes * (4 + 0.45 * boxed)


def shortlisting(k: int, d: int, columns: int, rechecks: float = 1.5, *, bytewise: bool) -> float:
    """Its centroids are too many for a near cache, which slows each step."""
    scoring = 0.15 * k + coded_scoring(k, columns, bytewise=bytewise)
    return projecting(d, columns) + scoring + 2 * rechecks * rechecking(d)


def finding_axes(rows: int, d: int, columns: int) -> float:
    """In all, from a sample of this many rows."""
    return 0.25 * rows * d * columns
