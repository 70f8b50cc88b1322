// Keeps objects alive while a GPU uses their memory, and then drops them on a thread of its own:
// the driver allows none of its functions in the callback that reports the end of a graph.
#pragma once

#include <memory>

#include "runtime/cuda/driver.hpp"

namespace monofold::detail::gpu {

// Until the work that is on the stream now is done.
void keep_for_stream(const ContextId& context, api::Stream stream,
                     std::shared_ptr<const void> object);

// Until the graph and its executables are gone, and their launches are over.
void keep_for_graph(api::Graph graph, std::shared_ptr<const void> object);

// Drops now what that thread would drop in a moment.
void drop_finished();

}  // namespace monofold::detail::gpu
