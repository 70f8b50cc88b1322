#include "xla_call.hpp"

#include <monofold/error.hpp>

#include "core/message.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace monofold::python::xla {
namespace {

using detail::join;

template <class T>
constexpr int kTypeOf = kElementTypes[static_cast<int>(dtype_of<T>)];

OutputView view_of(const Buffer& buffer) {
  const int* found = std::ranges::find(kElementTypes, buffer.type);
  if (found == std::end(kElementTypes)) {
    throw TypeError(join("XLA's element type ", buffer.type, " is not supported"));
  }
  const auto dtype = static_cast<DType>(found - kElementTypes);
  const Dims shape(std::span(buffer.shape, static_cast<std::size_t>(buffer.rank)));
  return {buffer.data, dtype, shape,
          detail::dense_byte_strides(shape, dtype, detail::Order::row_major)};
}

template <class View>
std::vector<View> views_of(const Buffers& buffers) {
  std::vector<View> views;
  views.reserve(static_cast<std::size_t>(buffers.size));
  for (int64_t i = 0; i < buffers.size; ++i) views.push_back(view_of(*buffers.buffers[i]));
  return views;
}

ValueError malformed(std::string_view attribute) {
  return ValueError(join("the call's attribute ", attribute, " is missing or of another type"));
}

// XLA refuses a handler that is newer than itself, and in time one that is much older.
void describe_handler(const Api* api, Metadata& metadata) {
  const int offered = api != nullptr ? api->version.minor : kOldestMinorVersion;
  metadata.version = {{sizeof(Version), nullptr},
                      kMajorVersion,
                      std::clamp(offered, kOldestMinorVersion, kNewestMinorVersion)};
  metadata.traits = 0;
}

Error* make_error(const Api& api, int code, const char* message) {
  ErrorRequest request{{offsetof(ErrorRequest, code) + sizeof(code), nullptr}, message, code};
  return api.create_error(&request);
}

// XLA's own pool, in the order of its stream.
class XlaAllocator : public Allocator {
 public:
  explicit XlaAllocator(const Frame& frame) : api_(*frame.api), context_(frame.context) {}

  void* allocate(std::size_t bytes, Stream /*stream*/) override {
    // XLA takes no wider alignment, but its GPU allocators give 256.
    AllocateRequest request{{sizeof(request), nullptr}, context_, bytes, 16, nullptr};
    return succeeds(api_.allocate(&request)) ? request.memory : nullptr;
  }

  void deallocate(void* memory, std::size_t bytes, Stream /*stream*/) noexcept override {
    FreeRequest request{{sizeof(request), nullptr}, context_, bytes, memory};
    succeeds(api_.free(&request));
  }

 private:
  bool succeeds(Error* error) const {
    DestroyErrorRequest request{{sizeof(request), nullptr}, error};
    if (error != nullptr) api_.destroy_error(&request);
    return error == nullptr;
  }

  const Api& api_;
  Context* context_;
};

void run(const Frame& frame, const Device& device, Function* function) {
  try {
    function(Call(frame, device));
  } catch (const OutOfMemory&) {
    if (device.cuda() == nullptr) throw;
    // No result takes an input's place, so the call can start again.
    XlaAllocator allocator(frame);
    function(Call(frame, Cuda{device.cuda()->stream, &allocator}));
  }
}

}  // namespace

Call::Call(const Frame& frame, const Device& device)
    : attributes_(frame.attributes),
      device_(device),
      inputs_(views_of<InputView>(frame.arguments)),
      outputs_(views_of<OutputView>(frame.results)) {}

const void* Call::find(std::string_view name, int kind) const {
  for (int64_t i = 0; i < attributes_.size; ++i) {
    if (name != std::string_view(attributes_.names[i]->data, attributes_.names[i]->size)) continue;
    if (attributes_.kinds[i] != kind) throw malformed(name);
    return attributes_.values[i];
  }
  return nullptr;
}

std::string_view Call::text(std::string_view name) const {
  const auto* text = static_cast<const Text*>(find(name, kStringAttribute));
  if (text == nullptr) throw malformed(name);
  return {text->data, text->size};
}

template <class T>
std::span<const T> Call::vector(std::string_view name) const {
  const auto* array = static_cast<const Array*>(find(name, kArrayAttribute));
  if (array == nullptr || array->type != kTypeOf<T>) throw malformed(name);
  return {static_cast<const T*>(array->data), array->size};
}

std::span<const int64_t> Call::integers(std::string_view name) const {
  return vector<int64_t>(name);
}

std::span<const double> Call::reals(std::string_view name) const { return vector<double>(name); }

int64_t Call::integer(std::string_view name) const {
  const std::span<const int64_t> values = integers(name);
  if (values.size() != 1) throw malformed(name);
  return values[0];
}

std::optional<Number> Call::number(std::string_view name) const {
  const auto* array = static_cast<const Array*>(find(name, kArrayAttribute));
  if (array == nullptr) return std::nullopt;
  if (array->size == 2) return Complex<double>{reals(name)[0], reals(name)[1]};
  if (array->size != 1) throw malformed(name);
  if (array->type == kTypeOf<int64_t>) return integer(name);
  if (array->type == kTypeOf<uint64_t>) return vector<uint64_t>(name)[0];
  return reals(name)[0];
}

Error* handle(Frame& frame, bool on_gpu, Function* function) noexcept {
  if (Extension* extension = frame.header.extension;
      extension != nullptr && extension->type == kMetadataExtension) {
    describe_handler(frame.api, *reinterpret_cast<MetadataExtension*>(extension)->metadata);
    return nullptr;
  }
  const Api& api = *frame.api;
  Device device = Cpu{};
  if (on_gpu) {
    StreamRequest request{{sizeof(StreamRequest), nullptr}, frame.context, nullptr};
    if (Error* error = api.get_stream(&request)) return error;
    device = Cuda{.stream = static_cast<Stream>(request.stream)};
  }
  // XLA's threads flush subnormals, and a number among the attributes may be one.
  const detail::cpu::StandardFloatMode float_mode;
  try {
    run(frame, device, function);
    return nullptr;
  } catch (const ValueError& error) {
    return make_error(api, kInvalidArgument, error.what());
  } catch (const TypeError& error) {
    return make_error(api, kInvalidArgument, error.what());
  } catch (const OutOfMemory& error) {
    return make_error(api, kResourceExhausted, error.what());
  } catch (const std::bad_alloc&) {
    return make_error(api, kResourceExhausted, "monofold is out of host memory");
  } catch (const std::exception& error) {
    return make_error(api, kInternal, error.what());
  }
}

}  // namespace monofold::python::xla
