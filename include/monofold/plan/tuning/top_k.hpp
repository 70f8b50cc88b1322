// The numbers that plans for top_k are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_TOP_K_TUNING(X)
