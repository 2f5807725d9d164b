# Sums by the levels of several factors, and the way back. Levels are numbered across the factors.


def add_by_level(const int[:, ::1] levels, const double[::1] values, double[::1] out):
    """Add each row's value to that row's level of each factor."""
    cdef Py_ssize_t i, factor
    with nogil:
        for factor in range(levels.shape[0]):
            for i in range(values.shape[0]):
                out[levels[factor, i]] += values[i]


def subtract_levels(
    const int[:, ::1] levels, const double[::1] effects, const double[::1] values, double[::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Fill in some rows' values less the effects of their levels."""
    cdef Py_ssize_t i, factor
    cdef double left
    with nogil:
        for i in range(start, stop):
            left = values[i]
            for factor in range(levels.shape[0]):
                left -= effects[levels[factor, i]]
            out[i] = left
