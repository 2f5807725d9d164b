# Small array loops, written so that a C compiler vectorises them without -ffast-math.

from libc.math cimport INFINITY, NAN, erfc, exp, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    LANES = 16


cdef union Bits:
    double real
    uint64_t integer


cdef double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    # Separate partial sums fix the order of additions, which lets them run side by side.
    cdef double partial[LANES]
    cdef double total = 0
    cdef Py_ssize_t block, lane, i, blocks = n // LANES
    for lane in range(LANES):
        partial[lane] = 0
    for block in range(blocks):
        for lane in range(LANES):
            partial[lane] += a[lane] * b[lane]
        a += LANES
        b += LANES
    for i in range(n - blocks * LANES):
        total += a[i] * b[i]
    for lane in range(4):
        total += (partial[lane] + partial[lane + 4]) + (partial[lane + 8] + partial[lane + 12])
    return total


cdef inline void multiply(
    double* out, const double* a, const double* b, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a[i] * b[i]


cdef inline void add_multiple(
    double* out, double factor, const double* a, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += factor * a[i]


cdef double least(const double* a, Py_ssize_t n) noexcept nogil:
    cdef double partial[LANES]
    cdef double result = INFINITY
    cdef Py_ssize_t block, lane, i, blocks = n // LANES
    for lane in range(LANES):
        partial[lane] = INFINITY
    for block in range(blocks):
        for lane in range(LANES):
            partial[lane] = a[lane] if a[lane] < partial[lane] else partial[lane]
        a += LANES
    for i in range(n - blocks * LANES):
        result = min(result, a[i])
    for lane in range(LANES):
        result = min(result, partial[lane])
    return result


cdef inline double exp_negative(double a) noexcept nogil:
    """exp(a) for a <= 0 to 1e-14, floored at exp(-700)."""
    cdef Bits shifted, scale
    cdef double k, r, r2, r4
    a = a if a > -700.0 else -700.0
    # Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits.
    shifted.real = a * 1.4426950408889634 + 6755399441055744.0
    k = shifted.real - 6755399441055744.0
    r = (a - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    scale.integer = (shifted.integer + 1023) << 52
    r2 = r * r
    r4 = r2 * r2
    return scale.real * (
        (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6))
        + r4 * (
            (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040))
            + r4 * (
                (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800))
            )
        )
    )


cdef void horner(
    double* out, const double* z, Py_ssize_t n, const double* coefs, Py_ssize_t n_coefs
) noexcept nogil:
    cdef Py_ssize_t i, power
    cdef double coef = coefs[n_coefs - 1]
    for i in range(n):
        out[i] = coef
    for power in range(n_coefs - 2, -1, -1):
        coef = coefs[power]
        for i in range(n):
            out[i] = out[i] * z[i] + coef


cdef inline Py_ssize_t count_below(const double* x, Py_ssize_t n, double value) noexcept nogil:
    """How many of the sorted x are less than value."""
    cdef Py_ssize_t half, first = 0
    if n == 0:
        return 0
    while n > 1:
        half = n >> 1
        first += half if x[first + half - 1] < value else 0
        n -= half
    return first + (x[first] < value)
