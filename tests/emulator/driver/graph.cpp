// Graphs, their executable copies, and the user objects that both keep alive.
#include "driver/graph.hpp"

#include <algorithm>

#include "driver/stream.hpp"

namespace monofold::emulator {
namespace {

struct UserObjectState {
  std::shared_ptr<void> object;
  unsigned user_references;
};

auto& executables() { return global<Handles<GraphExec, GraphState>>(); }
auto& user_objects() { return global<Handles<UserObject, UserObjectState>>(); }

}  // namespace

extern "C" {

Result cuUserObjectCreate(UserObject* handle, void* object, void (*destroy)(void*),
                          unsigned references, unsigned flags) {
  return enter(__func__, [&] {
    require(destroy != nullptr && references > 0 && flags == kUserObjectNoDestructorSync,
            Code::kInvalidValue);
    *handle = user_objects().add(
        std::make_shared<UserObjectState>(UserObjectState{{object, destroy}, references}));
  });
}

Result cuGraphRetainUserObject(Graph graph, UserObject handle, unsigned count, unsigned flags) {
  return enter(__func__, [&] {
    UserObjectState& state = *user_objects().at(handle);
    const unsigned moved = (flags & kGraphUserObjectMove) != 0 ? count : 0;
    require(count > 0 && moved <= state.user_references, Code::kInvalidValue);
    graphs().at(graph)->user_objects.push_back(state.object);
    state.user_references -= moved;
    if (state.user_references == 0) user_objects().remove(handle);
  });
}

Result cuGraphGetNodes(Graph graph, GraphNode* nodes, std::size_t* count) {
  return enter(__func__, [&] {
    std::vector<Work>& all = graphs().at(graph)->nodes;
    for (std::size_t i = 0; nodes != nullptr && i < *count; ++i) {
      nodes[i] = i < all.size() ? reinterpret_cast<GraphNode>(&all[i]) : nullptr;
    }
    *count = nodes != nullptr ? std::min(*count, all.size()) : all.size();
  });
}

Result cuGraphNodeGetType(GraphNode node, int* type) {
  return enter(__func__, [&] {
    require(node != nullptr, Code::kInvalidValue);
    *type = static_cast<int>(reinterpret_cast<const Work*>(node)->type);
  });
}

Result cuGraphInstantiateWithFlags(GraphExec* executable, Graph graph, unsigned long long) {
  return enter(__func__, [&] {
    require_context();
    *executable = executables().add(std::make_shared<GraphState>(*graphs().at(graph)));
  });
}

Result cuGraphLaunch(GraphExec executable, Stream stream) {
  return enter(__func__, [&] {
    StreamState& state = use_stream(stream);
    forbid_capture_of(state);
    for (const Work& node : executables().at(executable)->nodes) node.run();
  });
}

Result cuGraphExecDestroy(GraphExec executable) {
  std::shared_ptr<GraphState> removed;
  return enter(__func__, [&] { removed = executables().remove(executable); });
}

Result cuGraphDestroy(Graph graph) {
  std::shared_ptr<GraphState> removed;
  return enter(__func__, [&] { removed = graphs().remove(graph); });
}

}  // extern "C"
}  // namespace monofold::emulator
