# Sums over the window around each target, in several variables.
#
# The table's rows are the continuous variables, the factors, and then the columns. With a tree,
# its points come in tiles whose bounding boxes say which can matter.

cdef enum:
    TILE = 64
    MAX_MONOMIALS = 128


cdef class JointSummation:
    """One product or radial kernel, or a local polynomial under it."""

    cdef const double[:, ::1] table, lows, highs, penalties
    cdef const double[:, :, ::1] coefs, slope_coefs
    cdef const double[::1] bandwidths, units, tails, knots, origins, scales
    cdef const Py_ssize_t[::1] n_coefs
    cdef const Py_ssize_t[:, ::1] monomials
    cdef bint gaussian, radial, leave_out, fitting, differentiate
    cdef int n_continuous, n_variables, wanted, along, deriv
    cdef double constant, peak, wanted_factor, margin, reach, skipped_share

    def __init__(
        self, *, table, lows, highs, bandwidths, units, penalties, gaussian, radial, coefs,
        slope_coefs, n_coefs, tails, knots, origins, scales, constant, peak, monomials, wanted,
        wanted_factor, degree, deriv, along, margin, reach, skipped_share, leave_out,
    ):
        if len(monomials) > MAX_MONOMIALS:
            raise ValueError(
                f"A local polynomial of degree {degree} in {len(bandwidths)} variables has "
                f"{len(monomials)} terms; the limit is {MAX_MONOMIALS}. Use an additive model."
            )
        self.table, self.lows, self.highs, self.penalties = table, lows, highs, penalties
        self.bandwidths, self.units, self.tails = bandwidths, units, tails
        self.gaussian, self.radial, self.leave_out = gaussian, radial, leave_out
        self.coefs, self.slope_coefs, self.n_coefs = coefs, slope_coefs, n_coefs
        self.knots, self.origins, self.scales = knots, origins, scales
        self.constant, self.peak, self.monomials = constant, peak, monomials
        self.wanted, self.wanted_factor = wanted, wanted_factor
        self.deriv, self.along = deriv, along
        self.margin, self.reach, self.skipped_share = margin, reach, skipped_share
        self.n_continuous, self.n_variables = len(bandwidths), len(bandwidths) + len(penalties)
        self.fitting, self.differentiate = degree >= 0, degree == 0 and deriv == 1

    def run(
        self, const double[:, ::1] at, const double[::1] stretches, const Py_ssize_t[:, ::1] terms,
        double[:, :] sums, double[:, :] info,
        const Py_ssize_t[::1] groups, const double[::1] loads, double[:, ::1] spread,
    ):
        """Sum over the windows of the targets, whose bandwidths `stretches` multiply.

        The other arguments are those of `Summation.run`.
        """
        cdef Window w
        cdef Py_ssize_t target, term, size = self.monomials.shape[0], n = self.table.shape[1]
        cdef double[::1] gram = np.empty(size * size)
        cdef double cutoff, smallest, skipped
        cdef bint spreading = groups is not None
        allocate(&w, n, n // TILE + 2, size + 1, self.table.shape[0])
        try:
            with nogil:
                for target in range(at.shape[0]):
                    w.bandwidth = stretches[target]
                    cutoff = self.list_tiles(&w, &at[target, 0])
                    while True:
                        gather(&w, self.table)
                        self.evaluate(&w, &at[target, 0])
                        smallest = self.weigh(
                            &w, &at[target, 0], &gram[0], &info[OWN, target], &info[DEGREE, target]
                        )
                        # Near rows can have little weight, or not identify the fit.
                        skipped = self.skipped_share * exp(0.5 * (w.shift - cutoff))
                        if cutoff == INFINITY or skipped < smallest:
                            break
                        cutoff, w.n_ranges, w.n = INFINITY, 0, 0
                        add_range(&w, 0, n, 0)
                    info[LOG_SCALE, target] = 0 if self.fitting else -0.5 * w.shift
                    for term in range(terms.shape[0]):
                        sums[term, target] = power_sum(
                            &w, self.n_variables + terms[term, 0], terms[term, 1]
                        )
                    if spreading:
                        spread_out(
                            &w, &self.table[self.table.shape[0] - 1, 0], &groups[0],
                            loads[target] * exp(info[LOG_SCALE, target]),
                            &spread[target if spread.shape[0] > 1 else 0, 0],
                        )
        finally:
            release(&w)

    def add_pairs(
        self, const double[:, ::1] at, Py_ssize_t first, Py_ssize_t step, Py_ssize_t column,
        double[::1] out,
    ):
        """Add a symmetric kernel times a column to both points of some pairs.

        `at` holds the points themselves. Those of range(first, n, step) pair with all later ones.
        """
        cdef Window w
        cdef Py_ssize_t i = first, n = self.table.shape[1]
        cdef const double* values = &self.table[self.n_variables + column, 0]
        allocate(&w, n, 1, 1, 0)
        w.bandwidth = 1
        with nogil:
            while i < n:
                w.n_ranges = w.n = 0
                add_range(&w, i, n, 0)
                gather(&w, self.table)
                self.evaluate(&w, &at[i, 0])
                out[i] += dot(values + i, w.weights, w.n)
                add_multiple(&out[i] + 1, values[i], w.weights + 1, w.n - 1)
                i += step
        release(&w)

    cdef double list_tiles(self, Window* w, const double* at) noexcept nogil:
        """List the tiles that matter; return the least squared distance of a Gaussian's others."""
        cdef Py_ssize_t tile, k, n = self.table.shape[1], n_tiles = self.lows.shape[1]
        cdef double* distances = w.scratch
        cdef const double* lows
        cdef const double* highs
        cdef double gap, other, inverse, x, cutoff = self.reach * self.reach * (1 + 1e-12)
        cdef bint additive = self.gaussian or self.radial
        w.n_ranges = w.n = 0
        if n_tiles == 0:
            add_range(w, 0, n, 0)
            return INFINITY
        memset(distances, 0, n_tiles * sizeof(double))
        for k in range(self.n_continuous):
            if self.tails[k] != 0:
                continue
            lows, highs = &self.lows[k, 0], &self.highs[k, 0]
            x, inverse = at[k], 1 / (w.bandwidth * self.bandwidths[k])
            for tile in range(n_tiles):
                gap, other = lows[tile] - x, x - highs[tile]
                gap = gap if gap > other else other
                gap = (gap if gap > 0 else 0) * inverse
                other = distances[tile]
                gap *= gap
                distances[tile] = other + gap if additive else (gap if gap > other else other)
        if self.gaussian:
            cutoff = least(distances, n_tiles) + self.margin
        for tile in range(n_tiles):
            if distances[tile] <= cutoff:
                add_range(w, tile * TILE, min((tile + 1) * TILE, n), 0)
        return cutoff if self.gaussian and w.n < n else INFINITY

    cdef void evaluate(self, Window* w, const double* at) noexcept nogil:
        """Fill in the kernel, as exp(-exponents / 2) times a function of each variable."""
        cdef double* exponents = w.bell
        cdef double* weights = w.weights
        cdef const double* x
        cdef double centre, scale, step, gap, shift, value, constant = self.constant
        cdef Py_ssize_t i, k, n = w.n
        memset(exponents, 0, n * sizeof(double))
        for k in range(self.n_variables):
            x, centre = w.table + k * w.stride, at[k]
            if k >= self.n_continuous:
                step = self.penalties[k - self.n_continuous, 0]
                scale = self.penalties[k - self.n_continuous, 1]
                for i in range(n):
                    gap = fabs(x[i] - centre)
                    exponents[i] += (step if gap > 0 else 0) + scale * gap
            elif self.gaussian and self.tails[k] == 0:
                scale = 1 / (w.bandwidth * self.bandwidths[k])
                for i in range(n):
                    gap = (x[i] - centre) * scale
                    exponents[i] += gap * gap
        if self.leave_out:
            for i in range(n):
                k = 0
                while k < self.n_variables and w.table[k * w.stride + i] == at[k]:
                    k += 1
                if k == self.n_variables:
                    exponents[i] = INFINITY
        w.shift = shift = least(exponents, n) if self.gaussian else 0
        if not shift < (self.reach * self.reach if self.fitting and self.gaussian else 1e200):
            w.n = w.n_ranges = 0
            w.shift = 0
            return
        for i in range(n):
            gap = exponents[i] - shift
            value = constant * gaussian(gap)
            weights[i] = value if gap < 1300 else 0
        if self.differentiate:
            memcpy(w.slopes, w.weights, n * sizeof(double))
            self.multiply_shapes(w, at, self.slope_coefs, w.slopes, True)
        self.multiply_shapes(w, at, self.coefs, w.weights, not self.fitting and self.deriv == 1)

    cdef void multiply_shapes(
        self, Window* w, const double* at, const double[:, :, ::1] coefs, double* out, bint sloped
    ) noexcept nogil:
        cdef double* u = w.u
        cdef double* values = w.weighted
        cdef double side
        cdef Py_ssize_t i, k, n = w.n
        if self.radial:
            memset(values, 0, n * sizeof(double))
            for k in range(self.n_continuous):
                self.standardise(w, at, k)
                for i in range(n):
                    values[i] += u[i] * u[i]
            if sloped:
                self.standardise(w, at, self.along)
                for i in range(n):
                    out[i] *= u[i] / sqrt(values[i] + 1e-300)
            for i in range(n):
                u[i] = sqrt(values[i])
            self.multiply_pieces(w, coefs, self.along, out)
            return
        for k in range(self.n_continuous):
            if self.n_coefs[k] == 0:
                continue
            self.standardise(w, at, k)
            if not self.gaussian:
                self.multiply_pieces(w, coefs, k, out)
                continue
            horner(values, u, n, &coefs[k, 0, 0], self.n_coefs[k])
            if self.tails[k] != 0:
                side = 0.7071067811865476 * self.tails[k]
                for i in range(n):
                    values[i] = values[i] * gaussian(u[i] * u[i]) + 0.5 * erfc(side * u[i])
            multiply(out, out, values, n)

    cdef inline void standardise(self, Window* w, const double* at, Py_ssize_t k) noexcept nogil:
        cdef const double* x = w.table + k * w.stride
        cdef double* u = w.u
        cdef double centre = at[k], bandwidth = w.bandwidth * self.bandwidths[k]
        cdef Py_ssize_t i
        for i in range(w.n):
            u[i] = (x[i] - centre) / bandwidth

    cdef void multiply_pieces(
        self, Window* w, const double[:, :, ::1] coefs, Py_ssize_t k, double* out
    ) noexcept nogil:
        cdef const double* u = w.u
        cdef double* values = w.weighted
        cdef double* z = w.scratch
        cdef double* polynomial = w.basis
        cdef Py_ssize_t i, piece, n = w.n, n_pieces = coefs.shape[1]
        cdef double origin, scale, low, new, old
        cdef double below = self.tails[k] > 0, above = self.tails[k] < 0
        for i in range(n):
            values[i] = below
        for piece in range(n_pieces):
            origin, scale, low = self.origins[piece], self.scales[piece], self.knots[piece]
            for i in range(n):
                z[i] = (u[i] - origin) * scale
            horner(polynomial, z, n, &coefs[k, piece, 0], self.n_coefs[k])
            for i in range(n):
                new, old = polynomial[i], values[i]
                values[i] = new if u[i] >= low else old
        low = self.knots[n_pieces]
        for i in range(n):
            old = values[i]
            out[i] *= above if u[i] > low else old

    cdef double weigh(
        self, Window* w, const double* at, double* gram, double* own, double* degree
    ) noexcept nogil:
        """Turn kernel values into final weights; return the least norm that they rest on."""
        cdef const double* mass = w.table + self.n_variables * w.stride
        cdef double values[MAX_MONOMIALS]
        cdef double coefs[MAX_MONOMIALS]
        cdef double smallest = INFINITY, at_target = 0
        cdef int r, size = self.monomials.shape[0]
        own[0], degree[0] = self.peak, self.deriv
        if not self.fitting:
            return fabs(dot(mass, w.weights, w.n)) if self.lows.shape[1] else 0
        multiply(w.weighted, mass, w.weights, w.n)
        self.build_monomials(w, at)
        for r in range(size):
            values[r], coefs[r] = r == 0, self.wanted_factor * (r == self.wanted)
            if self.orthogonalise(w, gram, r, values, coefs):
                smallest = min(smallest, gram[r * size + r])
                continue
            smallest = 0
            if r == 0 or r == self.wanted:
                degree[0], w.n, w.n_ranges = -1, 0, 0
                return 0
        if self.differentiate:
            apply_mean_slope(w, mass, gram[0], 1 / (w.bandwidth * self.bandwidths[self.along]))
            return smallest
        apply_fit(w, gram, size, size, coefs)
        for r in range(size):
            at_target += coefs[r] * values[r]
        own[0] *= at_target * exp(0.5 * w.shift)
        return smallest

    cdef void build_monomials(self, Window* w, const double* at) noexcept nogil:
        """Each monomial is an earlier one times a variable, centred on the target."""
        cdef double* basis = w.basis
        cdef const double* parent
        cdef const double* x
        cdef double centre, scale
        cdef Py_ssize_t i, r, k, n = w.n
        for i in range(n):
            basis[i] = 1
        for r in range(1, self.monomials.shape[0]):
            basis, parent = w.basis + r * w.capacity, w.basis + self.monomials[r, 0] * w.capacity
            k = self.monomials[r, 1]
            x, centre, scale = w.table + k * w.stride, at[k], 1 / self.units[k]
            for i in range(n):
                basis[i] = parent[i] * ((x[i] - centre) * scale)

    cdef bint orthogonalise(
        self, Window* w, double* gram, int r, double* values, double* coefs
    ) noexcept nogil:
        """Add monomial r to the factors, or drop it if the earlier ones leave nothing of it.

        Where most of it cancels, they are subtracted point by point, which loses no digits.
        """
        cdef int s, _, size = self.monomials.shape[0]
        cdef double* row = gram + r * size
        cdef double* basis = w.basis + r * w.capacity
        cdef double first = extend_factors(w, gram, size, r)
        cdef double norm = first
        for _ in range(3):
            if row[r] > 1e-3 * norm:
                break
            back_substitute(gram, size, r, row)
            for s in range(r):
                add_multiple(basis, -row[s], w.basis + s * w.capacity, w.n)
                values[r] -= row[s] * values[s]
                coefs[r] -= row[s] * coefs[s]
            norm = extend_factors(w, gram, size, r)
        if row[r] > max(1e-20 * first, 1e-3 * norm, 1e-250):
            return True
        memset(basis, 0, w.n * sizeof(double))
        memset(row, 0, r * sizeof(double))
        row[r], values[r], coefs[r] = 1, 0, 0
        return False
