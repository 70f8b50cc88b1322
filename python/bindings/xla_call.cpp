#include "xla_call.hpp"

#include <monofold/error.hpp>

#include <bit>
#include <ranges>
#include <utility>

#include "core/fusion.hpp"
#include "core/message.hpp"
#include "library.hpp"
#include "runtime/cpu/float_mode.hpp"
#include "runtime/cuda/queue.hpp"
#include "segments/function.hpp"
#include "sparse/function.hpp"

namespace monofold::python::xla {
namespace {

using detail::join;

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

ValueError malformed(std::string_view name) {
  return ValueError(join("the compiled call's ", name, " is missing or of another type"));
}

template <class Value>
const Value& attribute(const Attributes& all, std::string_view name, int kind) {
  for (int64_t i = 0; i < all.size; ++i) {
    if (name == std::string_view(all.names[i]->data, all.names[i]->size) && all.kinds[i] == kind)
      return *static_cast<const Value*>(all.values[i]);
  }
  throw malformed(name);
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
    Call call(frame, device);
    function(call);
  } catch (const OutOfMemory&) {
    if (device.cuda() == nullptr) throw;
    // No result takes an input's place, so the call can start again.
    XlaAllocator allocator(frame);
    Call call(frame, Cuda{device.cuda()->stream, &allocator});
    function(call);
  }
}

}  // namespace

Call::Call(const Frame& frame, const Device& device)
    : device_(device),
      inputs_(views_of<InputView>(frame.arguments)),
      outputs_(views_of<OutputView>(frame.results)) {
  const auto& tokens = attribute<Text>(frame.attributes, "tokens", kStringAttribute);
  const auto& numbers = attribute<Array>(frame.attributes, "numbers", kArrayAttribute);
  if (numbers.type != kElementTypes[static_cast<int>(DType::int64)]) throw malformed("numbers");
  tokens_ = {tokens.data, tokens.size};
  numbers_ = {static_cast<const int64_t*>(numbers.data), numbers.size};
}

template <class T>
T Call::next_number() {
  if (numbers_.empty()) throw malformed("numbers");
  return std::bit_cast<T>(std::exchange(numbers_, numbers_.subspan(1)).front());
}

bool Call::skip(char token) {
  const bool is_next = tokens_.starts_with(token);
  tokens_.remove_prefix(is_next ? 1 : 0);
  return is_next;
}

void Call::take(char token, const char* name) {
  if (!skip(token)) throw malformed(name);
}

std::string_view Call::text(const char* name) {
  take('s', name);
  const std::string_view line = tokens_.substr(0, tokens_.find('\n'));
  tokens_.remove_prefix(line.size());
  take('\n', name);
  return line;
}

const InputView& Call::array(const char* name) {
  take('a', name);
  return inputs_.at(next_input_++);
}

std::span<const InputView> Call::arrays(const char* name) {
  const bool is_tuple = skip('(');
  const InputView* first = &array(name);
  while (is_tuple && !skip(')')) array(name);
  return {first, inputs_.data() + next_input_};
}

// The operators are a text of their names, and then the parameters of those that have one.
detail::Operands Call::operands() {
  const std::span<const InputView> x = arrays("x");
  take('(', "op");
  for (const auto word : std::views::split(text("op"), ' ')) {
    const std::string_view name(word.begin(), word.end());
    const Op plain(name);
    const bool has_parameter = detail::Builtin::of(plain).public_parameter() != nullptr;
    ops_.push_back(detail::Builtin::casting(has_parameter ? Op(name, real("op")) : plain));
  }
  take(')', "op");
  detail::check_fusable(ops_, x.size());
  return {x, detail::Builtin::of(ops_[0]).input_names, ops_, dtype()};
}

detail::WeaklyTyped Call::array_or_number(const char* name) {
  if (tokens_.starts_with('a')) {
    const InputView& given = array(name);
    return {given, given.dtype()};
  }
  if (!skip('t')) return {number(name)};
  const DType type = dtype_named(name, text(name));
  return {number(name), type};
}

std::optional<DType> Call::dtype() {
  take('-', "dtype");
  return {};
}

int64_t Call::integer(const char* name) {
  take('i', name);
  return next_number<int64_t>();
}

Dims Call::integers(const char* name) {
  if (!skip('(')) return {integer(name)};
  Dims dims;
  while (!skip(')')) dims.push_back(integer(name));
  return dims;
}

Number Call::number(const char* name) {
  if (skip('i')) return next_number<int64_t>();
  if (skip('u')) return next_number<uint64_t>();
  if (skip('f')) return next_number<double>();
  take('c', name);
  return Complex<double>{next_number<double>(), next_number<double>()};
}

std::vector<Number> Call::numbers(const char* name) {
  take('(', name);
  std::vector<Number> all;
  while (!skip(')')) all.push_back(number(name));
  return all;
}

template <class T>
std::optional<T> Call::shared_plan() {
  if (skip_none()) return {};
  const int gpu = device_.cuda() ? detail::gpu::Queue(*device_.cuda()).context().ordinal : kOnCpu;
  const std::optional<Plan> found = SharedPlan::find(integer("key"), gpu);
  return found ? std::optional(std::get<T>(*found)) : std::nullopt;
}

// The fields of monofold._jax.plans.SegmentArrays.
detail::SegmentsArgument Call::segments(const char* /*divided*/, std::optional<int64_t> size) {
  take('(', "segments");
  segments_ = shared_plan<Segments>();
  const std::string_view kind = text("kind");
  const InputView& positions = array("segments");
  const int64_t count = integer("num_segments");
  const SegmentOptions options{flag(), size,
                               skip_none() ? std::nullopt : std::optional(integer("ignore"))};
  take(')', "segments");
  if (segments_) return detail::argument_of(*segments_);
  return detail::argument_of(
      segments_.emplace(kind == "ids"       ? Segments::from_ids(device_, positions, count, options)
                        : kind == "lengths" ? Segments::from_lengths(device_, positions, options)
                                            : Segments::from_offsets(device_, positions, options)));
}

// The fields of monofold._jax.plans.MatrixArrays, the values, and whether to transpose.
detail::MatrixArgument Call::matrix() {
  take('(', "A");
  const std::optional<CsrMatrix> planned = shared_plan<CsrMatrix>();
  const std::string_view kind = text("kind");
  const InputView& first = array("indices");
  const InputView& second = array("indptr");
  const Dims shape = integers("shape");
  const MatrixOptions options{flag()};
  const InputView& data = array("data");
  const auto convert = kind == "coo" ? CsrMatrix::from_coo : CsrMatrix::from_csc;
  const CsrMatrix own = planned         ? planned->with_data(device_, data)
                        : kind == "csr" ? CsrMatrix(device_, data, first, second, shape, options)
                                        : convert(device_, data, first, second, shape, options);
  const CsrMatrix& given = matrix_.emplace(flag() ? own.transposed(device_) : own);
  take(')', "A");
  return detail::argument_of(given);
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
