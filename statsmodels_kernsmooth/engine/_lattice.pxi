# Move values between scattered points and an even lattice in one to three dimensions.

cdef enum:
    WIDTH = 8  # lattice points that a row touches along each axis
    BATCH = 64
    OUTSIDE = -(1 << 28)  # below minus the size of any lattice


cdef class Stencil:
    """A lattice, and the polynomials in a row's offset that give the weights of its neighbours.

    Points that lie `tops` steps or more from the origin are ignored.
    """

    cdef double[3] origins, scales, tops
    cdef Py_ssize_t[3] shape, strides
    cdef double[WIDTH * WIDTH] spline
    cdef int n_axes

    def __init__(self, origins, steps, shape, tops, const double[:, ::1] spline):
        cdef int k
        self.n_axes = len(shape)
        for k in range(self.n_axes):
            self.origins[k], self.scales[k], self.shape[k] = origins[k], 1 / steps[k], shape[k]
            self.strides[k], self.tops[k] = np.prod(shape[k + 1 :]), min(tops[k], shape[k] - WIDTH)
        memcpy(self.spline, &spline[0, 0], sizeof(self.spline))

    cdef void place(
        self, const double* x, Py_ssize_t stride, Py_ssize_t n, Py_ssize_t* starts, double* weights
    ) noexcept nogil:
        """Find n points' first lattice points (negative if outside) and weights[axis, point]."""
        cdef double spline[WIDTH * WIDTH]
        cdef double offsets[BATCH]
        cdef double position, t, origin, scale, top
        cdef double* out
        cdef Py_ssize_t k, i, lane, cell
        memcpy(spline, self.spline, sizeof(spline))
        memset(starts, 0, n * sizeof(Py_ssize_t))
        for k in range(self.n_axes):
            origin, scale, top = self.origins[k], self.scales[k], self.tops[k]
            for i in range(n):
                position = (x[k * stride + i] - origin) * scale
                cell = clamped(position, top)
                starts[i] += cell * self.strides[k] if 0 <= position < top else OUTSIDE
                offsets[i] = position - cell
            for i in range(n):
                t, out = offsets[i], weights + (k * BATCH + i) * WIDTH
                for lane in range(WIDTH):
                    out[lane] = spline[lane] + t * (spline[8 + lane] + t * (
                        spline[16 + lane] + t * (spline[24 + lane] + t * (
                            spline[32 + lane] + t * (spline[40 + lane] + t * (
                                spline[48 + lane] + t * spline[56 + lane]))))))

    def spread(
        self, const double[:, ::1] x, const double[::1] values, Py_ssize_t first, Py_ssize_t stop,
        double[::1] out,
    ):
        """Add the values of rows first to stop onto the lattice; None stands for ones."""
        cdef double weights[3 * BATCH * WIDTH]
        cdef Py_ssize_t starts[BATCH]
        cdef const double* row
        cdef double value
        cdef Py_ssize_t size, i, a, step = BATCH * WIDTH
        cdef bint weighted = values is not None
        with nogil:
            while first < stop:
                size = min(<Py_ssize_t>BATCH, stop - first)
                self.place(&x[0, first], x.shape[1], size, starts, weights)
                for i in range(size):
                    if starts[i] < 0:
                        continue
                    value, row = values[first + i] if weighted else 1, weights + i * WIDTH
                    if self.n_axes == 1:
                        add_multiple(&out[starts[i]], value, row, WIDTH)
                    elif self.n_axes == 2:
                        add_outer(&out[starts[i]], self.strides[0], value, row, row + step)
                    else:
                        for a in range(WIDTH):
                            add_outer(
                                &out[starts[i] + a * self.strides[0]], self.strides[1],
                                value * row[a], row + step, row + 2 * step,
                            )
                first += size

    def gather(
        self, const double[:, ::1] x, const double[::1] field, Py_ssize_t first, Py_ssize_t stop,
        double[::1] out,
    ):
        """Write the field's weighted sum around points first to stop; leave those outside."""
        cdef double weights[3 * BATCH * WIDTH]
        cdef Py_ssize_t starts[BATCH]
        cdef const double* row
        cdef Py_ssize_t size, i, a, step = BATCH * WIDTH
        with nogil:
            while first < stop:
                size = min(<Py_ssize_t>BATCH, stop - first)
                self.place(&x[0, first], x.shape[1], size, starts, weights)
                for i in range(size):
                    if starts[i] < 0:
                        continue
                    row = weights + i * WIDTH
                    if self.n_axes == 1:
                        out[first + i] = dot(&field[starts[i]], row, WIDTH)
                    elif self.n_axes == 2:
                        out[first + i] = sum_outer(
                            &field[starts[i]], self.strides[0], row, row + step
                        )
                    else:
                        for a in range(WIDTH):
                            out[first + i] += row[a] * sum_outer(
                                &field[starts[i] + a * self.strides[0]], self.strides[1],
                                row + step, row + 2 * step,
                            )
                first += size


cdef inline void add_outer(
    double* out, Py_ssize_t stride, double factor, const double* rows, const double* columns
) noexcept nogil:
    # Local copies tell the compiler that the weights do not overlap the lattice.
    cdef double left[4]
    cdef double right[4]
    cdef double weight
    cdef Py_ssize_t a, lane
    for lane in range(4):
        left[lane], right[lane] = factor * columns[lane], factor * columns[4 + lane]
    for a in range(WIDTH):
        weight = rows[a]
        for lane in range(4):
            out[lane] += weight * left[lane]
            out[4 + lane] += weight * right[lane]
        out += stride


cdef inline double sum_outer(
    const double* field, Py_ssize_t stride, const double* rows, const double* columns
) noexcept nogil:
    cdef double line[WIDTH]
    cdef double total = 0
    cdef Py_ssize_t a, lane
    for lane in range(WIDTH):
        line[lane] = 0
    for a in range(WIDTH):
        for lane in range(WIDTH):
            line[lane] += rows[a] * field[lane]
        field += stride
    for lane in range(4):
        total += line[lane] * columns[lane] + line[4 + lane] * columns[4 + lane]
    return total
