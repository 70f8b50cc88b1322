// FlashInfer's sampling from logits: its softmax, and then its rejection sampler.
#include <flashinfer/sampling.cuh>

#include "common.cuh"

// With a top_k of 0, only top-p applies.
BENCH_EXPORT sample(float* logits, float* probabilities, int* index, bool* valid, int64_t rows,
                    int64_t length, int64_t top_k, float top_p, void* scratch, int64_t bytes,
                    cudaStream_t stream) {
  namespace sampling = flashinfer::sampling;
  BENCH_TRY(sampling::OnlineSoftmax<float>(logits, probabilities, rows, length, nullptr, 1, scratch,
                                           bytes, true, stream));
  if (top_k == 0) {
    return describe(sampling::TopPSamplingFromProb<float, int>(probabilities, index, valid, nullptr,
                                                               nullptr, rows, top_p, length, true,
                                                               nullptr, 1, nullptr, 0, stream));
  }
  return describe(sampling::TopKTopPSamplingFromProb<float, int>(
      probabilities, nullptr, nullptr, index, valid, nullptr, rows, int(top_k), top_p, length, true,
      nullptr, 1, nullptr, 0, stream));
}
