"""Launches one kernel on the back end named by the argument, and prints its result: 17."""

import sys

import monofold as mf
import numpy as np
from support import backends

backend = backends.load(sys.argv[1])
x = np.zeros(1000, np.float32)
x[17] = 1
print(backend.get(mf.argmax(backend.put(x))))
