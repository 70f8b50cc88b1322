"""Sums an array that nothing has written, which compute-sanitizer has to notice."""

import monofold as mf
from support.device_array import Allocation, DeviceArray

mf.sum(DeviceArray(Allocation(400), 0, [100], None, "float32")).to_numpy()
