# Passes over rows: find each row's cell, then add its moments, select it or interpolate to it.
#
# A table of points has one row of positions, one of slack (an equal share of the mass that nodes
# stand in for; zero for real rows), and then one for each column.

cdef enum:
    BLOCK = 256
    NODES = 8
    CURVE_NODES = 12
    POSITION = 0
    SLACK = 1
    MASS = 2
    SLOTS_PER_EDGE = 8  # so that few slots hold over two edges, and need a search

cdef double[NODES] LEGENDRE = np.polynomial.legendre.leggauss(NODES)[0]
cdef double[BLOCK] ONES = np.ones(BLOCK)

# (a t + b)(c t^2 + d) gives 1, t, t^2, t^3 in one vector. As variables, the compiler cannot fold
# these zeros and ones, which would split the vector up.
cdef double[16] POWER_LANES = [0, 1, 0, 1, 1, 0, 1, 0, 0, 0, 1, 1, 1, 1, 0, 0]


cdef inline double low_power(const double* lanes, Py_ssize_t k, double t) noexcept nogil:
    return (lanes[k] * t + lanes[4 + k]) * (lanes[8 + k] * (t * t) + lanes[12 + k])


cdef void add_moments(
    double* moments, Py_ssize_t stride, const int* cells, const double* offsets, Py_ssize_t n,
    const size_t* columns, Py_ssize_t n_columns, Py_ssize_t start,
) noexcept nogil:
    """Add value * offset^k, for k < NODES, to the cells of up to BLOCK rows from `start`.

    Columns are addresses. They go two at a time, to share the powers.
    """
    cdef double lanes[16]
    cdef double low[4]
    cdef double t, value, other, power
    cdef double* cell
    cdef const double* first
    cdef const double* second
    cdef Py_ssize_t i, k, column, pair
    memcpy(lanes, POWER_LANES, sizeof(lanes))
    for pair in range((n_columns + 1) // 2):
        column = 2 * pair
        first = <const double*>columns[column] + start
        if column + 1 == n_columns:
            for i in range(n):
                t, value = offsets[i], first[i]
                cell = moments + <Py_ssize_t>cells[i] * NODES
                for k in range(4):
                    power = low_power(lanes, k, t) * value
                    cell[k] += power
                    cell[4 + k] += power * ((t * t) * (t * t))
            return
        second = <const double*>columns[column + 1] + start
        for i in range(n):
            t, value, other = offsets[i], first[i], second[i]
            cell = moments + <Py_ssize_t>cells[i] * NODES
            for k in range(4):
                low[k] = low_power(lanes, k, t)
                power = low[k] * value
                cell[k] += power
                cell[4 + k] += power * ((t * t) * (t * t))
            cell += stride
            for k in range(4):
                power = low[k] * other
                cell[k] += power
                cell[4 + k] += power * ((t * t) * (t * t))
        moments += 2 * stride


cdef factor_addresses(list columns):
    """Return the addresses of each column's factors, followed by zeros."""
    cdef const double[::1] view
    addresses = np.zeros((len(columns), max(map(len, columns)) + 1), dtype=np.uintp)
    for column, factors in enumerate(columns):
        for number, factor in enumerate(factors):
            view = factor
            addresses[column, number] = <size_t>&view[0]
    return addresses


cdef inline const double* product_of(
    const size_t* factors, Py_ssize_t start, Py_ssize_t n, double* room
) noexcept nogil:
    """Return n values of a product from `start`, which are written to `room` if need be."""
    cdef const double* values = <const double*>factors[0] + start if factors[0] else ONES
    while factors[0] and factors[1]:
        factors += 1
        multiply(room, values, <const double*>factors[0] + start, n)
        values = room
    return values


cdef inline double cell_radius(double low, double high) noexcept nogil:
    # The floor keeps the nodes distinct after rounding.
    return max(0.5 * (high - low), 1.5e-14 * max(fabs(low), fabs(high)), 1e-290)


cdef void write_nodes(
    double* table, Py_ssize_t stride, double centre, double radius,
    const double* moments, Py_ssize_t moment_stride, Py_ssize_t n_columns,
) noexcept nogil:
    """Write NODES points whose weights reproduce a cell's moments.

    The weights solve a Vandermonde system (Bjorck and Pereyra, 1970) for the nodes as rounded,
    so a large offset in x costs no accuracy.
    """
    cdef double t[NODES]
    cdef double inverse[NODES][NODES]
    cdef double* weights
    cdef Py_ssize_t i, k, column
    for i in range(NODES):
        table[i] = centre + radius * LEGENDRE[i]
        t[i] = (table[i] - centre) / radius
    for k in range(NODES - 1):
        for i in range(k + 1, NODES):
            inverse[k][i] = 1.0 / (t[i] - t[i - k - 1])
    for column in range(n_columns):
        weights = table + (MASS + column) * stride
        memcpy(weights, moments + column * moment_stride, NODES * sizeof(double))
        for k in range(NODES - 1):
            for i in range(NODES - 1, k, -1):
                weights[i] -= t[k] * weights[i - 1]
        for k in range(NODES - 2, -1, -1):
            for i in range(k + 1, NODES):
                weights[i] *= inverse[k][i]
            for i in range(k, NODES - 1):
                weights[i] -= weights[i + 1]
    for i in range(NODES):
        table[SLACK * stride + i] = fabs(moments[0]) / NODES + 1e-300


cdef class Cells:
    """Cells between sorted edges, numbered from 1; 0 and len(edges) hold what lies outside.

    Offsets run from -1 to 1 over a cell or, given `ends`, from its start to its entry in those.
    """

    cdef const double[::1] edges
    cdef double[::1] centres, radii, inverse_radii
    cdef int[::1] guide
    cdef int n_edges, shift, middle, last_slot
    cdef double origin, scale, width
    cdef bint uniform

    def __init__(self, const double[::1] edges, bint uniform, const double[::1] ends=None):
        cdef Py_ssize_t i, n = edges.shape[0]
        if ends is None:
            ends = edges[1:]
        self.edges = np.concatenate([edges, [np.nan, np.nan]])  # look-ups read two edges ahead
        self.n_edges = n
        self.uniform = uniform
        self.origin, self.width = edges[0], edges[1] - edges[0]
        self.scale = min((n - 1) / (edges[n - 1] - edges[0]), 1e300)
        self.centres, self.radii, self.inverse_radii = np.zeros((3, n + 1))
        for i in range(1, n):
            self.centres[i] = 0.5 * (edges[i - 1] + ends[i - 1])
            self.radii[i] = cell_radius(edges[i - 1], ends[i - 1])
            self.inverse_radii[i] = 1.0 / self.radii[i]
        if not uniform:
            self.make_guide(n)

    cdef make_guide(self, Py_ssize_t n):
        """Count the edges before each slot. Slots double in width away from the middle edges."""
        cdef const double* edges = &self.edges[0]
        cdef Py_ssize_t i
        cdef int below, above
        self.origin = edges[n // 2]
        self.scale = min(4 / (edges[n - 1 - n // 4] - edges[n // 4] + 1e-300), 1e300)
        below = log_distance(edges[0], self.origin, self.scale)
        above = log_distance(edges[n - 1], self.origin, self.scale)
        self.shift = 0
        while (above >> self.shift) - (below >> self.shift) > SLOTS_PER_EDGE * n:
            self.shift += 1
        self.middle = 1 - (below >> self.shift)
        self.last_slot = self.middle + (above >> self.shift) + 1
        self.guide = np.zeros(self.last_slot + 2, dtype=np.intc)
        for i in range(n):
            self.guide[
                (log_distance(edges[i], self.origin, self.scale) >> self.shift) + self.middle + 1
            ] += 1
        for i in range(self.last_slot + 1):
            self.guide[i + 1] += self.guide[i]

    cdef void find(self, const double* x, Py_ssize_t n, int* cells) noexcept nogil:
        """Find each row's cell."""
        cdef double origin = self.origin, scale = self.scale, top = self.n_edges
        cdef const double* edges = &self.edges[0]
        cdef const int* guide
        cdef int cell, stop, shift = self.shift, middle = self.middle, last = self.last_slot
        cdef Py_ssize_t i
        if self.uniform:
            for i in range(n):
                cells[i] = clamped((x[i] - origin) * scale + 1.0, top)
            return
        for i in range(n):
            cells[i] = min(max((log_distance(x[i], origin, scale) >> shift) + middle, 0), last)
        guide = &self.guide[0]
        for i in range(n):
            cell, stop = guide[cells[i]], guide[cells[i] + 1]
            if stop - cell > 2:
                cell += count_below(edges + cell, stop - cell, x[i])
            cells[i] = cell + <int>(edges[cell] <= x[i]) + <int>(edges[cell + 1] <= x[i])

    cdef bint locate(
        self, const double* x, Py_ssize_t n, int* cells, double* offsets
    ) noexcept nogil:
        """Find cells and offsets in [-1, 1]; return whether any row lies outside."""
        cdef double width = self.width, inverse = 2.0 / self.width, first = self.origin - width / 2
        cdef const double* centres = &self.centres[0]
        cdef const double* inverse_radii = &self.inverse_radii[0]
        cdef int outside = 0, last = self.n_edges
        cdef Py_ssize_t i
        self.find(x, n, cells)
        if self.uniform:
            for i in range(n):
                offsets[i] = (x[i] - (first + cells[i] * width)) * inverse
        else:
            for i in range(n):
                offsets[i] = (x[i] - centres[cells[i]]) * inverse_radii[cells[i]]
        for i in range(n):
            outside |= (cells[i] == 0) | (cells[i] == last)
        return outside

    def moments(self, const double[::1] x, list columns, Py_ssize_t n_full, tuple earlier=None):
        """Return the moments of `n_full` columns, the totals of the rest, and the rows outside.

        Each column is a list of factors, which may be empty. The moments and totals of `earlier`
        rows are added to in place.
        """
        cdef Py_ssize_t n_columns = len(columns), n_outside = 0, block, start, size, i, column
        cdef double[:, :, ::1] table
        cdef double[:, ::1] totals
        table, totals = earlier or (
            aligned_zeros((n_full, self.n_edges + 1, NODES)),
            np.zeros((n_columns - n_full, self.n_edges + 1)),
        )
        cdef double[:, ::1] products = np.empty((n_columns, BLOCK))
        cdef Py_ssize_t[::1] outside = np.empty(x.shape[0], dtype=np.intp)
        cdef size_t[:, ::1] factors = factor_addresses(columns)
        cdef size_t[::1] addresses = np.zeros(n_columns, dtype=np.uintp)
        cdef const double* values
        cdef int cells[BLOCK]
        cdef double offsets[BLOCK]
        with nogil:
            for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
                if self.locate(&x[start], size, cells, offsets):
                    for i in range(size):
                        if cells[i] == 0 or cells[i] == self.n_edges:
                            outside[n_outside] = start + i
                            n_outside += 1
                            offsets[i] = 0
                for column in range(n_columns):
                    values = product_of(&factors[column, 0], start, size, &products[column, 0])
                    addresses[column] = <size_t>values
                    if column >= n_full:
                        for i in range(size):
                            totals[column - n_full, cells[i]] += values[i]
                add_moments(
                    &table[0, 0, 0], table.shape[1] * NODES, cells, offsets, size,
                    &addresses[0], n_full, 0,
                )
        return np.asarray(table), np.asarray(totals), np.array(outside[:n_outside])

    def add_by_group(
        self, const double[::1] x, const Py_ssize_t[::1] groups, const double[::1] first,
        const double[::1] second, double[:, :, :, ::1] out,
    ):
        """Add two columns' moments to out[group, column, cell - 1]; outer cells take outsiders."""
        cdef int cells[BLOCK]
        cdef double offsets[BLOCK]
        cdef size_t columns[2]
        cdef Py_ssize_t block, start, size, i, count = self.n_edges - 1
        with nogil:
            for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
                self.locate(&x[start], size, cells, offsets)
                for i in range(size):
                    cells[i] = min(max(cells[i], 1), count) - 1 + 2 * count * groups[start + i]
                columns[0], columns[1] = <size_t>&first[start], <size_t>&second[start]
                add_moments(&out[0, 0, 0, 0], count * NODES, cells, offsets, size, columns, 2, 0)

    def nodes(self, const double[:, :, ::1] moments, const Py_ssize_t[::1] cells):
        """Return the table of points that stands in for the rows of the given cells."""
        cdef Py_ssize_t i, n = cells.shape[0] * NODES, n_columns = moments.shape[0]
        cdef double[:, ::1] table = np.empty((MASS + n_columns, n))
        with nogil:
            for i in range(cells.shape[0]):
                write_nodes(
                    &table[0, i * NODES], n, self.centres[cells[i]], self.radii[cells[i]],
                    &moments[0, cells[i], 0], moments.shape[1] * NODES, n_columns,
                )
        return np.asarray(table)

    def totals(
        self, const double[::1] x, const double[::1] mass, const signed char[::1] folds, int n_folds
    ):
        """Return the mass in each fold and cell; None stands for ones, and for one fold."""
        cdef double[:, ::1] totals = np.zeros((n_folds, self.n_edges + 1))
        cdef int cells[BLOCK]
        cdef Py_ssize_t block, start, size, i
        cdef bint weighted = mass is not None, folded = folds is not None
        with nogil:
            for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
                self.find(&x[start], size, cells)
                for i in range(size):
                    totals[folds[start + i] if folded else 0, cells[i]] += (
                        mass[start + i] if weighted else 1
                    )
        return np.asarray(totals)

    def index(self, const double[::1] x, Py_ssize_t[::1] out):
        """Write the cell of each row."""
        cdef int cells[BLOCK]
        cdef Py_ssize_t block, start, size, i
        with nogil:
            for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
                self.find(&x[start], size, cells)
                for i in range(size):
                    out[start + i] = cells[i]

    def select(self, const double[::1] x, const unsigned char[::1] wanted):
        """Return the rows that lie in wanted cells."""
        cdef Py_ssize_t[::1] rows = np.empty(x.shape[0] + 1, dtype=np.intp)
        cdef int cells[BLOCK]
        cdef Py_ssize_t block, start, size, i, count = 0
        with nogil:
            for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
                self.find(&x[start], size, cells)
                for i in range(size):
                    if wanted[cells[i]]:
                        rows[count] = start + i
                        count += 1
        return np.array(rows[:count])

    def interpolate(
        self, const double[::1] x, const double[:, :, ::1] coefs, double[:, :] out
    ):
        """Evaluate coefs[cell, curve], a polynomial in the offset, into out[curve, row]."""
        cdef int cells[BLOCK]
        cdef double offsets[BLOCK]
        cdef double t, t2, t4
        cdef const double* c
        cdef Py_ssize_t block, start, size, i, curve
        with nogil:
            for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
                self.locate(&x[start], size, cells, offsets)
                for curve in range(out.shape[0]):
                    for i in range(size):
                        c = &coefs[cells[i], curve, 0]
                        t = offsets[i]
                        t2 = t * t
                        t4 = t2 * t2
                        out[curve, start + i] = (c[0] + t * c[1]) + t2 * (c[2] + t * c[3]) + t4 * (
                            (c[4] + t * c[5]) + t2 * (c[6] + t * c[7])
                            + t4 * ((c[8] + t * c[9]) + t2 * (c[10] + t * c[11]))
                        )


cdef inline int clamped(double position, double top) noexcept nogil:
    position = position if position > 0 else 0
    return <int>(position if position < top else top)


cdef inline int log_distance(double x, double origin, double scale) noexcept nogil:
    """A whole number that never falls as x rises: about 2^19 log2(1 + distance), with a sign."""
    cdef Bits distance
    cdef int size
    distance.real = fabs(x - origin) * scale + 1.0
    size = <int>(distance.integer >> 33) - 0x1FF80000
    return -1 - size if x < origin else size


cdef aligned_zeros(shape):
    # A cell's moments then share one cache line.
    size = shape[0] * shape[1] * shape[2]
    flat = np.zeros(size + NODES)
    start = -flat.__array_interface__["data"][0] % 64 // 8
    return flat[start : start + size].reshape(shape)


def compress(const double[:, ::1] table, const Py_ssize_t[::1] bounds, double width):
    """Replace each run of points between bounds by nodes, if it is long and narrow enough.

    Returns the new table and where each run starts in it.
    """
    cdef Py_ssize_t n_runs = bounds.shape[0] - 1, n_columns = table.shape[0] - MASS
    cdef Py_ssize_t[::1] starts = np.zeros(n_runs + 1, dtype=np.intp)
    cdef double[::1] centres = np.empty(n_runs), radii = np.empty(n_runs)
    cdef double[:, ::1] moments = np.empty((n_columns, NODES))
    cdef size_t[::1] addresses = np.empty(n_columns, dtype=np.uintp)
    cdef double[:, ::1] out
    cdef int cells[BLOCK]
    cdef double offsets[BLOCK]
    cdef double low, high, inverse
    cdef Py_ssize_t run, size, first, i, row
    with nogil:
        for run in range(n_runs):
            size = bounds[run + 1] - bounds[run]
            if size > NODES:
                low = high = table[POSITION, bounds[run]]
                for i in range(bounds[run], bounds[run + 1]):
                    low, high = min(low, table[POSITION, i]), max(high, table[POSITION, i])
                centres[run], radii[run] = 0.5 * (low + high), cell_radius(low, high)
                if radii[run] <= 0.51 * width:
                    size = NODES
            starts[run + 1] = starts[run] + size
    out = np.empty((table.shape[0], starts[n_runs]))
    with nogil:
        memset(cells, 0, sizeof(cells))
        for row in range(n_columns):
            addresses[row] = <size_t>&table[MASS + row, 0]
        for run in range(n_runs):
            first, size = bounds[run], bounds[run + 1] - bounds[run]
            if starts[run + 1] - starts[run] == size:
                for row in range(table.shape[0]):
                    for i in range(size):
                        out[row, starts[run] + i] = table[row, first + i]
                continue
            memset(&moments[0, 0], 0, n_columns * NODES * sizeof(double))
            inverse = 1.0 / radii[run]
            while first < bounds[run + 1]:
                size = min(<Py_ssize_t>BLOCK, bounds[run + 1] - first)
                for i in range(size):
                    offsets[i] = (table[POSITION, first + i] - centres[run]) * inverse
                add_moments(
                    &moments[0, 0], NODES, cells, offsets, size, &addresses[0], n_columns, first
                )
                first += size
            write_nodes(
                &out[0, starts[run]], out.shape[1], centres[run], radii[run],
                &moments[0, 0], NODES, n_columns,
            )
    return np.asarray(out), np.asarray(starts)
