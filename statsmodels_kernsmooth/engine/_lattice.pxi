# Move values between scattered points and an even lattice in one to three dimensions.

cdef enum:
    WIDTH = 8  # lattice points that a row touches along each axis


cdef class Stencil:
    """A lattice, and the polynomials in a row's offset that give the weights of its neighbours."""

    cdef double[3] origins, scales
    cdef Py_ssize_t[3] shape, strides
    cdef double[WIDTH][WIDTH] spline
    cdef int n_axes

    def __init__(self, origins, steps, shape, const double[:, ::1] spline):
        cdef int k
        self.n_axes = len(shape)
        for k in range(self.n_axes):
            self.origins[k], self.scales[k], self.shape[k] = origins[k], 1 / steps[k], shape[k]
            self.strides[k] = np.prod(shape[k + 1 :])
        memcpy(self.spline, &spline[0, 0], sizeof(self.spline))

    cdef inline Py_ssize_t place(
        self, const double* x, Py_ssize_t stride, double[3][WIDTH] weights
    ) noexcept nogil:
        """Fill in a point's weights; return its first lattice point, or -1 if it lies outside."""
        cdef double position, t
        cdef Py_ssize_t k, cell, lane, first = 0
        for k in range(self.n_axes):
            position = (x[k * stride] - self.origins[k]) * self.scales[k]
            if not 0 <= position < self.shape[k] - WIDTH:
                return -1
            cell = <Py_ssize_t>position
            first += cell * self.strides[k]
            t = position - cell
            for lane in range(WIDTH):
                weights[k][lane] = self.spline[0][lane] + t * (self.spline[1][lane] + t * (
                    self.spline[2][lane] + t * (self.spline[3][lane] + t * (
                        self.spline[4][lane] + t * (self.spline[5][lane] + t * (
                            self.spline[6][lane] + t * self.spline[7][lane]))))))
        return first

    def spread(
        self, const double[:, ::1] x, const double[::1] values, Py_ssize_t first, Py_ssize_t stop,
        double[::1] out,
    ):
        """Add the values of rows first to stop onto the lattice; None stands for ones."""
        cdef double weights[3][WIDTH]
        cdef double last[WIDTH]
        cdef double value
        cdef Py_ssize_t i, a, lane, start
        cdef bint weighted = values is not None
        with nogil:
            for i in range(first, stop):
                start = self.place(&x[0, i], x.shape[1], weights)
                if start < 0:
                    continue
                value = values[i] if weighted else 1
                for lane in range(WIDTH):
                    last[lane] = value * weights[self.n_axes - 1][lane]
                if self.n_axes == 1:
                    add_multiple(&out[start], 1, last, WIDTH)
                elif self.n_axes == 2:
                    add_outer(&out[start], self.strides[0], 1, weights[0], last)
                else:
                    for a in range(WIDTH):
                        add_outer(
                            &out[start + a * self.strides[0]], self.strides[1], weights[0][a],
                            weights[1], last,
                        )

    def gather(
        self, const double[:, ::1] x, const double[:, ::1] fields, Py_ssize_t first,
        Py_ssize_t stop, double[:, ::1] out,
    ):
        """Write each field's weighted sum around points first to stop; leave those outside."""
        cdef double weights[3][WIDTH]
        cdef double last[WIDTH]
        cdef double total
        cdef const double* field
        cdef Py_ssize_t i, f, a, lane, start
        with nogil:
            for i in range(first, stop):
                start = self.place(&x[0, i], x.shape[1], weights)
                for f in range(fields.shape[0] if start >= 0 else 0):
                    field = &fields[f, start]
                    memset(last, 0, sizeof(last))
                    if self.n_axes == 1:
                        add_multiple(last, 1, field, WIDTH)
                    elif self.n_axes == 2:
                        add_rows(last, field, self.strides[0], 1, weights[0])
                    else:
                        for a in range(WIDTH):
                            add_rows(
                                last, field + a * self.strides[0], self.strides[1], weights[0][a],
                                weights[1],
                            )
                    total = 0
                    for lane in range(WIDTH):
                        total += last[lane] * weights[self.n_axes - 1][lane]
                    out[f, i] = total


cdef inline void add_outer(
    double* out, Py_ssize_t stride, double factor, const double* rows, const double* columns
) noexcept nogil:
    # Reading a row before writing it tells the compiler that nothing overlaps.
    cdef double line[WIDTH]
    cdef Py_ssize_t a, lane
    for a in range(WIDTH):
        for lane in range(WIDTH):
            line[lane] = out[lane] + factor * rows[a] * columns[lane]
        for lane in range(WIDTH):
            out[lane] = line[lane]
        out += stride


cdef inline void add_rows(
    double* out, const double* field, Py_ssize_t stride, double factor, const double* rows
) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(WIDTH):
        add_multiple(out, factor * rows[a], field + a * stride, WIDTH)
