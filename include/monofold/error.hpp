// What monofold throws. A call that rejects its arguments has written nothing.
#pragma once

#include <stdexcept>

namespace monofold {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A wrong shape, device or content.
class ValueError : public Error {
 public:
  using Error::Error;
};

// An axis that the array does not have.
class AxisError : public ValueError {
 public:
  using ValueError::ValueError;
};

// A wrong element type.
class TypeError : public Error {
 public:
  using Error::Error;
};

// The driver or NVRTC is missing, or has reported a failure.
class CudaError : public Error {
 public:
  using Error::Error;
};

class OutOfMemory : public CudaError {
 public:
  using CudaError::CudaError;
};

}  // namespace monofold
