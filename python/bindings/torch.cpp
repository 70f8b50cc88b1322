// PyTorch tensors, through DLPack's C functions or else their Python attributes: building needs no
// PyTorch.
#include <monofold/error.hpp>

#include "core/message.hpp"
#include "dlpack.hpp"

namespace monofold::python {
namespace {

using detail::join;

bool is_true(nb::handle flag) { return flag.is(Py_True); }

class PyTorch : public Library {
 public:
  nb::handle adapter(nb::handle tensor) const override {
    if (is_surely_plain(tensor)) return {};
    static const nb::handle kAdapterOf = nb::object(hook("load_torch_adapter")()).release();
    const nb::object found = kAdapterOf(tensor);
    return found.is_none() ? nb::handle() : nb::handle(found);
  }

  int gpu_of(std::string_view name, nb::handle tensor) const override {
    if (const auto described = exchange_.describe(tensor)) {
      if (described->device.device_type == nb::device::cuda::value)
        return described->device.device_id;
      if (described->device.device_type == nb::device::cpu::value) return kOnCpu;
    }
    if (is_true(tensor.attr(is_cuda_))) return nb::cast<int>(tensor.attr(get_device_)());
    if (is_true(tensor.attr(is_cpu_))) return kOnCpu;
    throw ValueError(join(name, " is on the device ",
                          nb::str(nb::handle(tensor.attr(device_))).c_str(),
                          ", neither the CPU nor CUDA"));
  }

  Array read(std::string_view name, nb::handle given, uint64_t stream) const override {
    const OutputView view = view_of(name, given);
    // A lazily negated or conjugated view can only be read through a copy, and not written.
    if (is_true(given.attr(is_neg_)()) ||
        (is_complex(view.dtype()) && is_true(given.attr("is_conj")()))) {
      const auto clone = [&] { return given.attr("clone")(); };
      const int gpu = gpu_of(name, given);
      const nb::object copy = gpu == kOnCpu ? clone() : with(inside(stream, gpu), clone);
      return {view_of(name, copy), false, copy, true};
    }
    return {view, true, nb::borrow(given)};
  }

  Array write(std::string_view name, nb::handle tensor, uint64_t stream) const override {
    check_no_gradient(name, tensor);
    if (is_true(tensor.attr(is_inference_)()) && !is_true(is_inference_mode_enabled_())) {
      throw Error(join(name, " is an inference tensor, which may be written only in ",
                       "torch.inference_mode(): give a clone"));
    }
    return read(name, tensor, stream);
  }

  // Lets autograd notice if it had saved the old values.
  void mark_written(nb::handle tensor) const override {
    if (increment_version_.is_none()) {
      torch_.attr("autograd").attr("graph").attr("increment_version")(tensor);
    } else {
      increment_version_(nb::make_tuple(tensor));
    }
  }

  // Sharing a storage with another process moves it, as does resizing it.
  bool has_moved(std::string_view name, const Array& memory) const override {
    const nb::handle tensor = memory.owner;
    const auto described = exchange_.describe(tensor);
    const void* data = described ? static_cast<char*>(described->data) + described->byte_offset
                                 : to_pointer(tensor.attr(data_ptr_)());
    if (data == memory.view.data() || memory.view.size() == 0) return false;
    const auto bytes = nb::cast<int64_t>(tensor.attr("untyped_storage")().attr("nbytes")());
    const auto skipped = nb::cast<int64_t>(tensor.attr("storage_offset")());
    if (skipped * size_of(memory.view.dtype()) + (memory.view.end() - memory.view.lowest()) >
        bytes) {
      throw ValueError(
          join(name, "'s storage has been resized to ", bytes, " bytes, too few for it"));
    }
    return true;
  }

  // PyTorch's allocator can wait by itself, but only for its own memory, and only if the stream is
  // still there when that is freed, as those of its own pool are.
  nb::object reserve(const Array& memory, nb::handle stream) const override {
    nb::object storage = memory.owner.attr("untyped_storage")();
    const bool is_own_stream = stream.type().is(torch_.attr("cuda").attr("Stream"));
    if (!is_own_stream || !is_true(storage.attr("resizable")())) return storage;
    memory.owner.attr("record_stream")(stream);
    return {};
  }

  Output empty(nb::handle like, int gpu, const Dims& shape, DType dtype,
               uint64_t /*stream*/) const override {
    const nb::tuple extents = to_tuple(shape);
    const nb::tuple strides =
        to_tuple(detail::dense_byte_strides(shape, DType::uint8, detail::Order::row_major));
    const nb::handle allocate = direct_allocator(gpu);
    const nb::object tensor =
        allocate.is_none() ? empty_strided_(extents, strides, nb::arg("dtype") = dtypes_[dtype],
                                            nb::arg("device") = like.attr(device_))
                           : allocate(extents, strides, dtypes_[dtype]);
    return {tensor, {view_of("out", tensor), true, tensor}};
  }

  uint64_t current_stream(nb::handle /*like*/, int gpu) const override {
    if (const auto stream = exchange_.current_stream(gpu)) return *stream;
    if (!current_stream_.is_none()) return nb::cast<uint64_t>(current_stream_(gpu));
    return parse_stream(torch_.attr("cuda").attr("current_stream")(gpu));
  }

  nb::object inside(uint64_t stream, int gpu) const override {
    const nb::object cuda = torch_.attr("cuda");
    return cuda.attr("stream")(stream == 0 ? cuda.attr("default_stream")(gpu)
                                           : cuda.attr("ExternalStream")(stream, gpu));
  }

  void check_no_gradient(std::string_view name, nb::handle tensor) const override {
    if (wants_gradient(tensor)) {
      throw Error(join(name, " requires grad, but this call carries no gradient: detach it, ",
                       "or call under torch.no_grad()"));
    }
  }

  DType unsigned_sum() const override { return DType::int64; }

 private:
  bool wants_gradient(nb::handle tensor) const {
    return is_true(tensor.attr(requires_grad_)) && is_true(is_grad_enabled_());
  }

  // Whether it has memory, and nothing in PyTorch is watching. Python decides the other cases.
  bool is_surely_plain(nb::handle tensor) const {
    if (!tensor.type().is(tensor_type_) && !tensor.type().is(parameter_type_)) return false;
    if (wants_gradient(tensor) || nb::cast<int>(forward_ad_.attr(current_level_)) >= 0)
      return false;
    for (const nb::object& is_watching : watchers_) {
      if (nb::bool_(is_watching())) return false;
    }
    const auto described = exchange_.describe(tensor);
    return described && described->data != nullptr;
  }

  // What PyTorch's compiled graphs allocate with, in half the time of empty_strided. None if this
  // version lacks it, or the GPU is not the current one.
  nb::handle direct_allocator(int gpu) const {
    if (gpu == kOnCpu) return allocate_on_cpu_;
    if (current_gpu_.is_none() || nb::cast<int>(current_gpu_()) != gpu) return Py_None;
    return allocate_on_current_gpu_;
  }

  // A quicker way than PyTorch's public one, or None in a version where it has not been tested.
  nb::object shortcut(std::initializer_list<const char*> path) const {
    if (!is_true(hook("is_tested_pytorch")(torch_))) return nb::none();
    nb::object found = torch_.attr("_C");
    for (const char* name : path) found = nb::getattr(found, name, nb::none());
    return found;
  }

  OutputView view_of(std::string_view name, nb::handle tensor) const {
    const auto described = exchange_.describe(tensor);
    if (const auto dtype = described ? known_dtype(described->dtype) : std::nullopt) {
      const auto rank = static_cast<std::size_t>(described->ndim);
      return {static_cast<char*>(described->data) + described->byte_offset, *dtype,
              Dims(std::span(described->shape, rank)),
              detail::to_byte_strides(Dims(std::span(described->strides, rank)), *dtype)};
    }
    if (!strided_.is(tensor.attr(layout_)) || is_true(tensor.attr(is_nested_))) {
      throw TypeError(join(name, " must be a dense tensor"));
    }
    const DType dtype = dtypes_.parse(name, tensor.attr(dtype_));
    return {to_pointer(tensor.attr(data_ptr_)()), dtype, parse_dims("shape", tensor.attr(shape_)),
            detail::to_byte_strides(parse_dims("strides", tensor.attr(stride_)()), dtype)};
  }

  nb::object torch_ = nb::module_::import_("torch");
  nb::object tensor_type_ = torch_.attr("Tensor");
  nb::object parameter_type_ = torch_.attr("nn").attr("Parameter");
  ExchangeApi exchange_{tensor_type_};
  nb::object is_grad_enabled_ = torch_.attr("is_grad_enabled");
  nb::object forward_ad_ = torch_.attr("autograd").attr("forward_ad");
  std::array<nb::object, 3> watchers_{torch_.attr("_C").attr("_len_torch_dispatch_stack"),
                                      torch_.attr("_C").attr("_are_functorch_transforms_active"),
                                      torch_.attr("_C").attr("_is_tracing")};
  nb::object strided_ = torch_.attr("strided");
  nb::object empty_strided_ = torch_.attr("empty_strided");
  nb::object allocate_on_cpu_ = shortcut({"_dynamo", "guards", "_empty_strided_cpu"});
  nb::object allocate_on_current_gpu_ = shortcut({"_dynamo", "guards", "_empty_strided_cuda"});
  nb::object current_gpu_ = shortcut({"_cuda_getDevice"});
  nb::object increment_version_ = shortcut({"_increment_version"});
  nb::object is_inference_mode_enabled_ = torch_.attr("is_inference_mode_enabled");
  // The public way builds a Stream object, which takes as long as a launch.
  nb::object current_stream_ = shortcut({"_cuda_getCurrentRawStream"});
  DTypeObjects dtypes_{torch_.attr("__getattribute__")};

  nb::handle current_level_ = interned("_current_level");
  nb::handle data_ptr_ = interned("data_ptr");
  nb::handle device_ = interned("device");
  nb::handle dtype_ = interned("dtype");
  nb::handle get_device_ = interned("get_device");
  nb::handle is_cpu_ = interned("is_cpu");
  nb::handle is_cuda_ = interned("is_cuda");
  nb::handle is_inference_ = interned("is_inference");
  nb::handle is_neg_ = interned("is_neg");
  nb::handle is_nested_ = interned("is_nested");
  nb::handle layout_ = interned("layout");
  nb::handle requires_grad_ = interned("requires_grad");
  nb::handle shape_ = interned("shape");
  nb::handle stride_ = interned("stride");
};

}  // namespace

std::unique_ptr<Library> make_torch_library() { return std::make_unique<PyTorch>(); }

}  // namespace monofold::python
