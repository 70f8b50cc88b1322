#include "dlpack.hpp"

#include <monofold/detail/plan/layout.hpp>

#include <nanobind/stl/string_view.h>

#include <unordered_map>

namespace monofold::python {
namespace {

// Forwards to a monofold._arrays.library.Library.
class PythonLibrary : public Library {
 public:
  explicit PythonLibrary(nb::object library) : library_(std::move(library)) {}

  nb::handle adapter(nb::handle array) const override {
    if (!has_adapter_) return {};
    const nb::object found = library_.attr("adapter")(array);
    return found.is_none() ? nb::handle() : nb::handle(found);
  }

  int gpu_of(std::string_view name, nb::handle array) const override {
    return nb::cast<int>(library_.attr("gpu_of")(name, array));
  }

  Array read(std::string_view name, nb::handle array, uint64_t stream) const override {
    const nb::object memory = library_.attr("export")(name, array, stream);
    if (!nb::isinstance<nb::tuple>(memory)) return from_dlpack(name, memory);
    return {{to_pointer(memory[0]), parse_dtype(name, memory[1]), parse_dims("shape", memory[2]),
             parse_dims("strides", memory[3])},
            true,
            nb::borrow(array)};
  }

  Array write(std::string_view name, nb::handle array, uint64_t stream) const override {
    library_.attr("check_mutable")(name);
    return read(name, array, stream);
  }

  Output empty(nb::handle like, int /*gpu*/, const Dims& shape, DType dtype,
               uint64_t stream) const override {
    const nb::object array = library_.attr("empty")(like, to_tuple(shape), name_of(dtype));
    return {array, read("out", array, stream)};
  }

  uint64_t current_stream(nb::handle like, int gpu) const override {
    return nb::cast<uint64_t>(library_.attr("current_stream")(like, gpu));
  }

  nb::object inside(uint64_t stream, int gpu) const override {
    return library_.attr("inside")(stream, gpu);
  }

  bool narrows_indices() const override {
    return !narrows_indices_.is_none() && nb::cast<bool>(narrows_indices_());
  }

  bool is_mutable() const override { return is_mutable_; }

  nb::object deliver(const Output& result, uint64_t stream) const override {
    return library_.attr("deliver")(result.array, stream);
  }

 private:
  nb::object library_;
  bool has_adapter_ = nb::cast<bool>(library_.attr("has_adapter"));
  nb::object narrows_indices_ = library_.attr("narrows_indices");
  bool is_mutable_ = nb::cast<bool>(library_.attr("is_mutable"));
};

// PyTorch's types share one, so that a call knows them to share a stream.
const Library* make_library(nb::handle type) {
  nb::object found = hook("library_of")(type);
  if (!nb::isinstance<nb::str>(found)) return new PythonLibrary(std::move(found));
  if (!found.equal(nb::str("torch"))) return make_numpy_library().release();
  static const Library* torch = nullptr;
  if (torch == nullptr) torch = make_torch_library().release();
  return torch;
}

}  // namespace

const Library& library_of(nb::handle array) {
  // The GIL guards it, and may be released while a library is made.
  static auto& by_type = *new std::unordered_map<PyObject*, const Library*>;
  static std::pair<PyObject*, const Library*> last;
  const nb::handle type = array.type();
  if (type.ptr() == last.first) return *last.second;
  if (const auto found = by_type.find(type.ptr()); found != by_type.end()) {
    last = *found;
    return *last.second;
  }
  const Library* library = make_library(type);
  return *by_type.try_emplace(type.inc_ref().ptr(), library).first->second;
}

nb::handle adapter_for(nb::handle arrays) {
  if (PyTuple_Check(arrays.ptr()) == 0) return library_of(arrays).adapter(arrays);
  if (nb::len(arrays) > detail::kMaxInputs) return {};
  for (const nb::handle array : nb::borrow<nb::tuple>(arrays)) {
    if (const nb::handle found = library_of(array).adapter(array)) return found;
  }
  return {};
}

}  // namespace monofold::python
