"""The peers that are written in CUDA C++, and the means to build and call them."""
