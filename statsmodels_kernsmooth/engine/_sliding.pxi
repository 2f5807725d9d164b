# A local polynomial under a piecewise polynomial kernel, at many sorted targets.
#
# Within a piece the kernel is a polynomial, so a window's sums follow from the points' moments.
# Each knot keeps the moments of the points that it has passed, and the next target moves it by a
# few points. Moments about a distant centre would cancel, so each block of targets starts afresh
# about its own. The algebra runs on a batch of targets at a time, which lets it vectorise.

from libc.float cimport DBL_EPSILON
from libc.math cimport pow

cdef enum:
    TARGETS = 32  # in a batch; its moments then stay in the first-level cache
    RUN = 64  # points that are added up plainly before they join a compensated sum

ctypedef double Lanes[TARGETS]  # a number for each target of a batch

# How far a window's ends move within a block, in bandwidths. Each row is then summed afresh four
# times, and the tricube's terms cancel by a factor of at most 84.
cdef double BLOCK_LENGTH = 0.5
# A pivot must be this many times its rounding error, so that the points surely identify its term.
cdef double LEAST_PIVOT = 1e7
# Points closer than this share of the scale are left to the solver that recognises near ties.
cdef double LEAST_EXTENT = 1e-4


cdef struct Knot:
    Py_ssize_t cut  # the first point above the knot
    Py_ssize_t pending  # how many points `recent` holds
    double* recent
    double* settled
    double* lost  # what rounding has dropped from `settled`


cdef struct Block:
    double centre, scale, inverse_scale  # moments are those of t = (x - centre) / scale
    double extent  # the greatest |t| so far
    Py_ssize_t floor, ceiling  # the points between the breaks on either side
    Knot* knots
    double* passed  # for each column, the absolute values that have entered any moment
    Lanes* moments  # by piece, column and power
    Lanes* sums  # of column * kernel * t^power, by column and power
    Lanes* kernel  # one piece's coefficients in t


cdef inline double next_up(double positive) noexcept nogil:
    cdef Bits value
    value.real = positive
    value.integer += 1
    return value.real


cdef inline void fill_lanes(double* out, double value) noexcept nogil:
    cdef int i
    for i in range(TARGETS):
        out[i] = value


cdef inline void add_product(
    double* out, double sign, const double* a, const double* b
) noexcept nogil:
    cdef int i
    for i in range(TARGETS):
        out[i] += sign * a[i] * b[i]


cdef inline void add_powers(double* out, double value, double t, int n_fours) noexcept nogil:
    """Add value * t^k to out[k]."""
    cdef double square = t * t, fourth = square * square
    cdef double four[4]
    cdef int _, k
    for k in range(4):
        four[k] = value * (POWER_LANES[k] * t + POWER_LANES[4 + k]) * (
            POWER_LANES[8 + k] * square + POWER_LANES[12 + k]
        )
    for _ in range(n_fours):
        for k in range(4):
            out[k] += four[k]
            four[k] *= fourth
        out += 4


cdef void settle(Knot* knot, Py_ssize_t size) noexcept nogil:
    """Move the recent moments into the settled ones, by Kahan's summation."""
    cdef double term, total
    cdef Py_ssize_t k
    for k in range(size):
        term = knot.recent[k] + knot.lost[k]
        total = knot.settled[k] + term
        knot.lost[k] = term - (total - knot.settled[k])
        knot.settled[k], knot.recent[k] = total, 0
    knot.pending = 0


cdef void factorise_lanes(
    const Lanes* sums, int size, Lanes* lower, Lanes* inverse
) noexcept nogil:
    """Find L and 1 / D in the LDL' factors of the matrix whose entry (r, s) is sums[r + s]."""
    cdef Lanes row[MAX_TERMS]
    cdef int r, s, k, i
    for r in range(size):
        memcpy(row, sums + r, (r + 1) * sizeof(Lanes))
        for s in range(r + 1):
            for k in range(s):
                add_product(row[s], -1, row[k], lower[s * MAX_TERMS + k])
            if s < r:
                multiply(lower[r * MAX_TERMS + s], row[s], inverse[s], TARGETS)
        for i in range(TARGETS):
            inverse[r][i] = 1 / row[r][i]


cdef void solve_lanes(
    const Lanes* lower, const Lanes* inverse, int size, const Lanes* right, Lanes* out
) noexcept nogil:
    cdef int r, s
    memcpy(out, right, size * sizeof(Lanes))
    for r in range(size):
        for s in range(r):
            add_product(out[r], -1, lower[r * MAX_TERMS + s], out[s])
    for r in range(size - 1, -1, -1):
        multiply(out[r], out[r], inverse[r], TARGETS)
        for s in range(r + 1, size):
            add_product(out[r], -1, lower[s * MAX_TERMS + r], out[s])


cdef void dot_lanes(const Lanes* a, const Lanes* b, int size, double* out) noexcept nogil:
    cdef int r
    fill_lanes(out, 0)
    for r in range(size):
        add_product(out, 1, a[r], b[r])


cdef void bound_lanes(const Lanes* coefs, int size, double extent, double* out) noexcept nogil:
    """Add up the sizes that a polynomial's terms reach within the extent."""
    cdef int r, i
    fill_lanes(out, 0)
    for r in range(size - 1, -1, -1):
        for i in range(TARGETS):
            out[i] = out[i] * extent + fabs(coefs[r][i])


cdef void powers_lanes(const double* t, int size, int deriv, Lanes* out) noexcept nogil:
    """Evaluate a derivative of each power of t."""
    cdef double factorial = 1
    cdef int r, i
    for r in range(deriv):
        fill_lanes(out[r], 0)
        factorial *= r + 1
    fill_lanes(out[deriv], factorial)
    for r in range(deriv + 1, size):
        for i in range(TARGETS):
            out[r][i] = out[r - 1][i] * t[i] * (<double>r / (r - deriv))


cdef class Sliding:
    """One local polynomial, ready to slide along a table of distinct points.

    `coefs` holds each piece of the kernel in powers of u. `columns` are the table's rows to sum,
    the mass first, and `sizes` their typical values for a unit of mass.
    """

    cdef const double[:, ::1] table, coefs
    cdef const double[::1] knots, sizes, breaks, greatest
    cdef const Py_ssize_t[::1] columns, break_points
    cdef int degree, deriv, n_pieces, n_coefs, n_columns, n_powers, n_fours, width
    cdef double peak, unit

    def __init__(
        self, *, table, columns, sizes, coefs, knots, peak, degree, deriv, unit, breaks,
        break_points,
    ):
        if not 0 <= deriv <= degree < MAX_TERMS:
            raise ValueError("the degree or derivative is out of range")
        self.table, self.columns, self.sizes = table, columns, sizes
        self.coefs, self.knots, self.peak = coefs, knots, peak
        self.degree, self.deriv, self.unit = degree, deriv, unit
        self.breaks, self.break_points = breaks, break_points
        self.greatest = np.abs(coefs).max(axis=0)
        self.n_pieces, self.n_coefs = coefs.shape
        self.n_columns, self.n_powers = len(columns), self.n_coefs + 2 * degree
        self.n_fours = (self.n_powers + 3) // 4
        self.width = 4 * self.n_fours * self.n_columns

    def run(
        self, const double[::1] at, const double[::1] bandwidths, double[:, :] sums,
        double[:, :] info,
    ):
        """Give sums[c] the fit to column c + 1, and info a bound on its relative error."""
        cdef Py_ssize_t first = 0, stop, size, side = 0, q, n_knots = self.n_pieces + 1
        cdef Py_ssize_t n_moments = self.n_pieces * self.n_columns * self.n_powers
        cdef Py_ssize_t n_sums = self.n_columns * 2 * MAX_TERMS
        cdef double[::1] running = np.zeros(3 * n_knots * self.width + self.n_columns)
        cdef double[:, ::1] lanes = np.zeros((n_moments + n_sums + self.n_coefs, TARGETS))
        cdef Block b
        b.moments = <Lanes*>&lanes[0, 0]
        b.sums, b.kernel = b.moments + n_moments, b.moments + n_moments + n_sums
        b.passed = &running[3 * n_knots * self.width]
        b.knots = <Knot*>malloc(n_knots * sizeof(Knot))
        if b.knots == NULL:
            raise MemoryError
        with nogil:
            for q in range(n_knots):
                b.knots[q].recent = &running[3 * q * self.width]
                b.knots[q].settled = b.knots[q].recent + self.width
                b.knots[q].lost = b.knots[q].settled + self.width
            while first < at.shape[0]:
                while side < self.breaks.shape[0] and self.breaks[side] <= at[first]:
                    side += 1
                memset(&running[0], 0, running.shape[0] * sizeof(double))
                stop = first + self.start_block(
                    &b, &at[first], &bandwidths[first], at.shape[0] - first, side
                )
                while first < stop:
                    size = min(<Py_ssize_t>TARGETS, stop - first)
                    for q in range(size):
                        self.slide(&b, at[first + q], bandwidths[first + q], q)
                    self.fit(&b, at, bandwidths, first, size, sums, info)
                    first += size
        free(b.knots)

    cdef Py_ssize_t start_block(
        self, Block* b, const double* at, const double* bandwidths, Py_ssize_t n, Py_ssize_t side
    ) noexcept nogil:
        """Centre a block on the next targets, put all knots there, and return their number."""
        cdef double end = self.breaks[side] if side < self.breaks.shape[0] else INFINITY
        cdef double inverse_radius = 1 / self.knots[self.n_pieces], moved
        cdef Py_ssize_t size = 1, q, cut
        while size < n and at[size] < end:
            moved = (at[size] - at[0]) * inverse_radius + fabs(bandwidths[size] - bandwidths[0])
            if not moved <= BLOCK_LENGTH * min(bandwidths[0], bandwidths[size]):
                break
            size += 1
        b.centre, b.scale = at[0] + (at[size - 1] - at[0]) / 2, bandwidths[0]
        b.inverse_scale = 1 / b.scale
        b.extent = LEAST_EXTENT * min(self.unit / b.scale, 1)
        b.floor, b.ceiling = self.break_points[side], self.break_points[side + 1]
        cut = count_below(&self.table[POSITION, 0] + b.floor, b.ceiling - b.floor, b.centre)
        for q in range(self.n_pieces + 1):
            b.knots[q].cut, b.knots[q].pending = b.floor + cut, 0
        return size

    cdef inline void pass_point(
        self, Block* b, Knot* knot, Py_ssize_t point, double sign
    ) noexcept nogil:
        cdef double t = (self.table[POSITION, point] - b.centre) * b.inverse_scale, value
        cdef int c
        b.extent = max(b.extent, fabs(t))
        for c in range(self.n_columns):
            value = self.table[self.columns[c], point]
            b.passed[c] += fabs(value)
            add_powers(knot.recent + 4 * self.n_fours * c, sign * value, t, self.n_fours)
        knot.pending += 1
        if knot.pending == RUN:
            settle(knot, self.width)

    cdef void slide(self, Block* b, double at, double bandwidth, Py_ssize_t lane) noexcept nogil:
        """Move the knots to a target, and note the moments between them."""
        cdef const double* x = &self.table[POSITION, 0]
        cdef Lanes* out = b.moments
        cdef Knot* knot
        cdef Knot* below
        cdef double offset
        cdef int q, c, k, first
        for q in range(self.n_pieces + 1):
            knot, offset = b.knots + q, bandwidth * self.knots[q]
            if q == self.n_pieces:  # both ends belong to the window, as in `knot_positions`
                offset = next_up(offset)
            while knot.cut < b.ceiling and x[knot.cut] - at < offset:
                self.pass_point(b, knot, knot.cut, 1)
                knot.cut += 1
            while knot.cut > b.floor and x[knot.cut - 1] - at >= offset:
                knot.cut -= 1
                self.pass_point(b, knot, knot.cut, -1)
        for q in range(self.n_pieces):
            below, knot = b.knots + q, b.knots + q + 1
            for c in range(self.n_columns):
                first = 4 * self.n_fours * c
                for k in range(first, first + self.n_powers):
                    out[0][lane] = (
                        (knot.settled[k] - below.settled[k]) + (knot.recent[k] - below.recent[k])
                    )
                    out += 1

    cdef void weigh(self, Block* b, const double* origin, const double* ratio) noexcept nogil:
        """Turn moments into sums under the kernel, at u = origin + ratio * t."""
        cdef Lanes power
        cdef Lanes* moments = b.moments
        cdef int piece, c, r, k
        for piece in range(self.n_pieces):
            for k in range(self.n_coefs):
                fill_lanes(b.kernel[k], self.coefs[piece, k])
            fill_lanes(power, 1)
            for r in range(self.n_coefs):  # Taylor's shift settles one coefficient a round
                for k in range(self.n_coefs - 2, r - 1, -1):
                    add_product(b.kernel[k], 1, origin, b.kernel[k + 1])
                multiply(b.kernel[r], b.kernel[r], power, TARGETS)
                multiply(power, power, ratio, TARGETS)
            for c in range(self.n_columns):
                for r in range((1 if c else 2) * self.degree + 1):
                    if piece == 0:
                        fill_lanes(b.sums[2 * MAX_TERMS * c + r], 0)
                    for k in range(self.n_coefs):
                        add_product(b.sums[2 * MAX_TERMS * c + r], 1, b.kernel[k], moments[r + k])
                moments += self.n_powers

    cdef void fit(
        self, Block* b, const double[::1] at, const double[::1] bandwidths, Py_ssize_t first,
        Py_ssize_t count, double[:, :] sums, double[:, :] info,
    ) noexcept nogil:
        """Solve for a batch of targets, and bound what rounding in the moments does to each."""
        cdef Lanes t, origin, ratio, noise, error, values, weights_bound, bound
        cdef Lanes lower[MAX_TERMS * MAX_TERMS]
        cdef Lanes inverse[MAX_TERMS]
        cdef Lanes powers[MAX_TERMS]
        cdef Lanes weights[MAX_TERMS]
        cdef Lanes coefs[MAX_TERMS]
        cdef double mass = b.passed[0], least = LEAST_PIVOT * mass, found
        cdef double factor = pow(b.scale, -self.deriv), shrink = pow(min(b.extent, 1), self.deriv)
        cdef int size = self.degree + 1, r, c
        cdef Py_ssize_t i, target
        for i in range(TARGETS):
            target = first + min(i, count - 1)
            t[i], ratio[i] = (at[target] - b.centre) * b.inverse_scale, b.scale / bandwidths[target]
        for i in range(TARGETS):
            origin[i], bound[i] = -t[i] * ratio[i], (fabs(t[i]) + b.extent) * ratio[i]
        horner(noise, bound, TARGETS, &self.greatest[0], self.n_coefs)
        for i in range(TARGETS):
            noise[i], error[i] = noise[i] * DBL_EPSILON, 0  # of a kernel's value
        self.weigh(b, origin, ratio)
        factorise_lanes(b.sums, size, lower, inverse)
        for r in range(size):
            for i in range(TARGETS):
                found = inverse[r][i] * noise[i] * least
                error[i] = error[i] if 0 < found < 1 else INFINITY
            least *= b.extent * b.extent
        powers_lanes(t, size, self.deriv, powers)
        solve_lanes(lower, inverse, size, powers, weights)
        bound_lanes(weights, size, b.extent, weights_bound)
        for i in range(TARGETS):
            noise[i] *= weights_bound[i] * shrink  # now of a smoother's weight
        for c in range(1, self.n_columns):
            solve_lanes(lower, inverse, size, b.sums + 2 * MAX_TERMS * c, coefs)
            bound_lanes(coefs, size, b.extent, bound)
            dot_lanes(coefs, powers, size, values)
            for i in range(TARGETS):
                error[i] += noise[i] * (b.passed[c] + mass * bound[i]) / self.sizes[c]
            for i in range(count):
                sums[c - 1, first + i] = values[i] * factor
        powers_lanes(t, size, 0, powers)
        dot_lanes(weights, powers, size, values)
        for i in range(count):
            info[OWN, first + i] = self.peak * values[i] * factor
            info[DEGREE, first + i] = self.degree
            info[ERROR, first + i] = error[i] + self.peak * noise[i] * mass * weights_bound[i]
