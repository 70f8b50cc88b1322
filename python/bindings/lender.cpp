// Lets monofold turn to the array libraries' pools when the driver has no memory left.
#include "other_streams.hpp"
#include "parts.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::python {
namespace {

std::shared_ptr<void> lend(const detail::gpu::Queue& queue, std::size_t bytes) {
  if (!HeldGil::is_possible()) return nullptr;
  const HeldGil held;
  drop_unshared();
  const int gpu = queue.context().ordinal;
  const nb::object array = hook("pools").attr("borrow")(gpu, bytes);
  if (array.is_none()) return nullptr;
  const auto stream = reinterpret_cast<uint64_t>(queue.stream());
  const Library& library = library_of(array);
  // The memory's last owner may still be at work on the library's stream.
  const Array memory = OtherStreams(gpu, stream, nb::none()).use(library, array, [&] {
    return library.read("memory", array, stream);
  });
  return {share(memory.owner), memory.view.data()};
}

void trim() {
  if (!HeldGil::is_possible()) return;
  const HeldGil held;
  drop_unshared();
  hook("pools").attr("trim")();
}

}  // namespace

void set_lender() {
  static constexpr detail::gpu::Lender kLender{lend, trim};
  detail::gpu::lender = &kLender;
}

}  // namespace monofold::python
