# Products of sparse matrices that have a short column for each of many observations.
#
# A matrix comes as its compressed columns: where each starts, and its entries' rows and values.


def add_outer_products(
    const Py_ssize_t[::1] starts, const int[::1] rows, const double[::1] values,
    const Py_ssize_t[::1] other_starts, const int[::1] other_rows, const double[::1] other_values,
    double[:, ::1] out,
):
    """Add each column of one matrix times the transpose of the other's."""
    cdef Py_ssize_t i, a, b
    cdef double value
    cdef double* line
    with nogil:
        for i in range(starts.shape[0] - 1):
            for a in range(starts[i], starts[i + 1]):
                value, line = values[a], &out[rows[a], 0]
                for b in range(other_starts[i], other_starts[i + 1]):
                    line[other_rows[b]] += value * other_values[b]


def quadratic_forms(
    const Py_ssize_t[::1] starts, const int[::1] rows, const double[::1] values,
    const double[:, ::1] matrix, double[::1] out,
):
    """Write each column's quadratic form in a symmetric matrix."""
    cdef Py_ssize_t i, a, b
    cdef double total, partial
    cdef const double* line
    with nogil:
        for i in range(starts.shape[0] - 1):
            total = 0
            for a in range(starts[i], starts[i + 1]):
                line, partial = &matrix[rows[a], 0], 0
                for b in range(starts[i], a):
                    partial += line[rows[b]] * values[b]
                total += values[a] * (2 * partial + line[rows[a]] * values[a])
            out[i] = total
