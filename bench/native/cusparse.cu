// cuSPARSE's y = A x for CSR matrices with 32-bit indices.
#include <cusparse.h>

#include "common.cuh"

inline const char* describe(cusparseStatus_t status) {
  return status == CUSPARSE_STATUS_SUCCESS ? nullptr : cusparseGetErrorString(status);
}

struct Product {
  // cuSPARSE's three SpMV functions differ only in their last argument.
  template <class Function, class Last>
  cusparseStatus_t call(Function function, Last last) const {
    static constexpr float kFloats[] = {1, 0};
    static constexpr double kDoubles[] = {1, 0};
    const bool wide = type == CUDA_R_64F;
    const void* alpha = wide ? static_cast<const void*>(kDoubles) : kFloats;
    const void* beta = wide ? static_cast<const void*>(kDoubles + 1) : kFloats + 1;
    return function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, alpha, matrix, x, beta, y, type,
                    algorithm, last);
  }

  cusparseHandle_t handle;
  cudaDataType type;
  cusparseSpMVAlg_t algorithm;
  cusparseSpMatDescr_t matrix = nullptr;
  cusparseDnVecDescr_t x = nullptr;
  cusparseDnVecDescr_t y = nullptr;
};

BENCH_EXPORT version(int* parts) {
  BENCH_TRY(cusparseGetProperty(MAJOR_VERSION, parts));
  BENCH_TRY(cusparseGetProperty(MINOR_VERSION, parts + 1));
  return describe(cusparseGetProperty(PATCH_LEVEL, parts + 2));
}

BENCH_EXPORT create(cusparseHandle_t* handle) { return describe(cusparseCreate(handle)); }

BENCH_EXPORT describe_product(Product** result, size_t* scratch_bytes, cusparseHandle_t handle,
                              int64_t algorithm, int64_t value_bytes, int64_t rows, int64_t columns,
                              int64_t nonzeros, void* data, int* indices, int* indptr, void* x,
                              void* y, cudaStream_t stream) {
  const cudaDataType type = value_bytes == 8 ? CUDA_R_64F : CUDA_R_32F;
  Product product{handle, type, algorithm == 1 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2};
  BENCH_TRY(cusparseSetStream(handle, stream));
  BENCH_TRY(cusparseCreateCsr(&product.matrix, rows, columns, nonzeros, indptr, indices, data,
                              CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                              type));
  BENCH_TRY(cusparseCreateDnVec(&product.x, columns, x, type));
  BENCH_TRY(cusparseCreateDnVec(&product.y, rows, y, type));
  BENCH_TRY(product.call(cusparseSpMV_bufferSize, scratch_bytes));
  *result = new Product(product);
  return nullptr;
}

BENCH_EXPORT preprocess(const Product* product, void* scratch) {
  return describe(product->call(cusparseSpMV_preprocess, scratch));
}

BENCH_EXPORT multiply(const Product* product, void* scratch) {
  return describe(product->call(cusparseSpMV, scratch));
}

BENCH_EXPORT destroy_product(const Product* owned) {
  const Product product = *owned;
  delete owned;
  BENCH_TRY(cusparseDestroySpMat(product.matrix));
  BENCH_TRY(cusparseDestroyDnVec(product.x));
  return describe(cusparseDestroyDnVec(product.y));
}
