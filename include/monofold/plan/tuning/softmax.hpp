// The numbers that plans for softmax are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SOFTMAX_TUNING(X)
