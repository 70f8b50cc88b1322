// Every function's descriptor. See core/function.hpp.
#pragma once

#include "elementwise/function.hpp"
#include "matmul/function.hpp"
#include "reduce/function.hpp"
#include "rowwise/function.hpp"
#include "sample/function.hpp"
#include "scan/compress.hpp"
#include "scan/function.hpp"
#include "segments/function.hpp"
#include "select/function.hpp"
#include "softmax/function.hpp"
#include "sparse/function.hpp"
#include "top_k/function.hpp"

namespace monofold::detail {

// Calls visit.operator()<Descriptor>() for each.
template <class Visit>
void for_each_function(const Visit& visit) {
  const auto each = [&]<class... Function> { (visit.template operator()<Function>(), ...); };
  each.template operator()<
      ReduceFunction, VecDotFunction, ScanAlongFunction, RecurrenceFunction,
      SoftmaxFunction<SoftmaxForm::plain>, SoftmaxFunction<SoftmaxForm::log>, TopKFunction,
      SegmentReduceFunction, SegmentScanFunction, SegmentSoftmaxFunction<SoftmaxForm::plain>,
      SegmentSoftmaxFunction<SoftmaxForm::log>, SegmentRecurrenceFunction, ScatterReduceFunction,
      TakeFunction, SpmvFunction, SampledVecdotFunction, ElementwiseFunction, RmsNormFunction,
      LayerNormFunction, NormGradientFunction, CrossEntropyFunction, RowGradientFunction,
      SampleFunction, RecurrenceGradientFunction, ReduceWhereFunction, QuantileFunction,
      CompressFunction, MatmulFunction, AttentionFunction>();
}

}  // namespace monofold::detail
