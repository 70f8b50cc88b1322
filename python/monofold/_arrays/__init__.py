"""Arrays of any library: their kinds, types, axes and memory."""
