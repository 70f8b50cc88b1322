#include "cpu/sparse.hpp"

#include <monofold/cpu/spmv.hpp>

namespace monofold::detail::cpu {
namespace {

template <class Visit>
void with_index_type(DType dtype, const Visit& visit) {
  if (dtype == DType::int32) return visit(int32_t{});
  if (dtype == DType::uint32) return visit(uint32_t{});
  visit(int64_t{});
}

template <class Visit>
void with_index_types(const Csr& matrix, const Visit& visit) {
  with_index_type(matrix.column_type, [&](auto column) {
    with_index_type(matrix.offset_type, [&](auto offset) { visit(column, offset); });
  });
}

// The complement of the first position that is bad, or zero.
template <class IsValid>
uint64_t find_bad(int64_t count, const IsValid& is_valid) {
  for (int64_t i = 0; i < count; ++i) {
    if (!is_valid(i)) return ~static_cast<uint64_t>(i);
  }
  return 0;
}

}  // namespace

CsrFindings inspect(const Csr& matrix) {
  const CsrArrays& arrays = matrix.arrays;
  CsrFindings findings{};
  with_index_types(matrix, [&]<class Column, class Offset>(Column, Offset) {
    const auto* offsets = static_cast<const Offset*>(arrays.offsets);
    const auto* columns = static_cast<const Column*>(arrays.indices);
    findings.bad_offset = find_bad(arrays.rows + 1, [&](int64_t i) {
      return is_valid_offset(arrays, i, i > 0 ? offsets[i - 1] : 0, offsets[i]);
    });
    findings.bad_index =
        find_bad(arrays.entries, [&](int64_t i) { return is_valid_column(arrays, columns[i]); });
  });
  return findings;
}

void multiply(const Csr& matrix, const ProductVectors& vectors) {
  with_index_types(matrix, [&]<class Column, class Offset>(Column, Offset) {
    if (matrix.value_type == DType::float32) {
      Spmv<float, Column, Offset>(matrix.arrays, vectors).run();
    } else {
      Spmv<double, Column, Offset>(matrix.arrays, vectors).run();
    }
  });
}

}  // namespace monofold::detail::cpu
