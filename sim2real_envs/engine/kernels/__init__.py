"""What compiled code is written with: Numba's options and cache, vectors and random numbers."""
