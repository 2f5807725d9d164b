include "_vectors.pxi"
include "_cells.pxi"
include "_windows.pxi"
