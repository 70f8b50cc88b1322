// Reductions, scans and sparse products with the same bits on every CPU and GPU.
#pragma once

#include <monofold/accumulator.hpp>
#include <monofold/compress.hpp>
#include <monofold/device.hpp>
#include <monofold/error.hpp>
#include <monofold/logits.hpp>
#include <monofold/matmul.hpp>
#include <monofold/norm.hpp>
#include <monofold/operator.hpp>
#include <monofold/quantile.hpp>
#include <monofold/reduce.hpp>
#include <monofold/scan.hpp>
#include <monofold/scatter.hpp>
#include <monofold/segments.hpp>
#include <monofold/softmax.hpp>
#include <monofold/sparse.hpp>
#include <monofold/top_k.hpp>
#include <monofold/view.hpp>
