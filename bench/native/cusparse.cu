// cuSPARSE's y = A x for CSR matrices with 32-bit indices. With several columns, x is row-major.
#include <cusparse.h>

#include "common.cuh"

inline const char* describe(cusparseStatus_t status) {
  return status == CUSPARSE_STATUS_SUCCESS ? nullptr : cusparseGetErrorString(status);
}

struct Product {
  // cuSPARSE's three functions for each kind of product differ only in their last argument.
  template <class OfVector, class OfMatrix, class Last>
  cusparseStatus_t call(OfVector of_vector, OfMatrix of_matrix, Last last) const {
    constexpr auto kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    static constexpr float kFloats[] = {1, 0};
    static constexpr double kDoubles[] = {1, 0};
    const bool wide = type == CUDA_R_64F;
    const void* alpha = wide ? static_cast<const void*>(kDoubles) : kFloats;
    const void* beta = wide ? static_cast<const void*>(kDoubles + 1) : kFloats + 1;
    if (x != nullptr) {
      return of_vector(handle, kPlain, alpha, matrix, x, beta, y, type,
                       algorithm == 1 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2, last);
    }
    constexpr cusparseSpMMAlg_t kAlgorithms[] = {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2,
                                                 CUSPARSE_SPMM_CSR_ALG3};
    return of_matrix(handle, kPlain, kPlain, alpha, matrix, wide_x, beta, wide_y, type,
                     kAlgorithms[algorithm - 1], last);
  }

  cusparseHandle_t handle;
  cudaDataType type;
  int64_t algorithm;
  cusparseSpMatDescr_t matrix = nullptr;
  cusparseDnVecDescr_t x = nullptr;
  cusparseDnVecDescr_t y = nullptr;
  cusparseDnMatDescr_t wide_x = nullptr;
  cusparseDnMatDescr_t wide_y = nullptr;
};

BENCH_EXPORT version(int* parts) {
  BENCH_TRY(cusparseGetProperty(MAJOR_VERSION, parts));
  BENCH_TRY(cusparseGetProperty(MINOR_VERSION, parts + 1));
  return describe(cusparseGetProperty(PATCH_LEVEL, parts + 2));
}

BENCH_EXPORT create(cusparseHandle_t* handle) { return describe(cusparseCreate(handle)); }

BENCH_EXPORT describe_product(Product** result, size_t* scratch_bytes, cusparseHandle_t handle,
                              int64_t algorithm, int64_t value_bytes, int64_t rows, int64_t columns,
                              int64_t nonzeros, int64_t width, void* data, int* indices,
                              int* indptr, void* x, void* y, cudaStream_t stream) {
  const cudaDataType type = value_bytes == 8 ? CUDA_R_64F : CUDA_R_32F;
  Product product{handle, type, algorithm};
  BENCH_TRY(cusparseSetStream(handle, stream));
  BENCH_TRY(cusparseCreateCsr(&product.matrix, rows, columns, nonzeros, indptr, indices, data,
                              CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                              type));
  if (width == 1) {
    BENCH_TRY(cusparseCreateDnVec(&product.x, columns, x, type));
    BENCH_TRY(cusparseCreateDnVec(&product.y, rows, y, type));
  } else {
    BENCH_TRY(
        cusparseCreateDnMat(&product.wide_x, columns, width, width, x, type, CUSPARSE_ORDER_ROW));
    BENCH_TRY(
        cusparseCreateDnMat(&product.wide_y, rows, width, width, y, type, CUSPARSE_ORDER_ROW));
  }
  BENCH_TRY(product.call(cusparseSpMV_bufferSize, cusparseSpMM_bufferSize, scratch_bytes));
  *result = new Product(product);
  return nullptr;
}

BENCH_EXPORT preprocess(const Product* product, void* scratch) {
  return describe(product->call(cusparseSpMV_preprocess, cusparseSpMM_preprocess, scratch));
}

BENCH_EXPORT multiply(const Product* product, void* scratch) {
  return describe(product->call(cusparseSpMV, cusparseSpMM, scratch));
}

BENCH_EXPORT destroy_product(const Product* owned) {
  const Product product = *owned;
  delete owned;
  BENCH_TRY(cusparseDestroySpMat(product.matrix));
  if (product.x == nullptr) {
    BENCH_TRY(cusparseDestroyDnMat(product.wide_x));
    return describe(cusparseDestroyDnMat(product.wide_y));
  }
  BENCH_TRY(cusparseDestroyDnVec(product.x));
  return describe(cusparseDestroyDnVec(product.y));
}
