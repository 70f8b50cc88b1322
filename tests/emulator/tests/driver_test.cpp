// The stand-in driver and NVRTC keep the rules of the real ones.
#include <dlfcn.h>

#include <set>
#include <thread>

#include "tests/fixture.hpp"

namespace monofold::emulator {
namespace {

constexpr int kCaptureModeGlobal = 0;
constexpr Shape kOneWarp{.blocks = 1, .threads = 32};

class Driver : public EmulatorTest {
 protected:
  static Stream new_stream(unsigned flags = kStreamNonBlocking) {
    Stream stream = nullptr;
    check(cuStreamCreate(&stream, flags));
    return stream;
  }

  // Returns how the capture ended.
  template <class Body>
  static Result capture(Stream stream, Body body) {
    check(cuStreamBeginCapture_v2(stream, kCaptureModeGlobal));
    body();
    Graph graph = nullptr;
    const Result result = cuStreamEndCapture(stream, &graph);
    if (result == kSuccess) check(cuGraphDestroy(graph));
    return result;
  }
};

TEST_F(Driver, ExportsEveryFunction) {
#define MONOFOLD_EXPECT_EXPORT(name, parameters) EXPECT_NE(dlsym(RTLD_DEFAULT, #name), nullptr);
  MONOFOLD_DRIVER_FUNCTIONS(MONOFOLD_EXPECT_EXPORT)
  MONOFOLD_TEST_DRIVER_FUNCTIONS(MONOFOLD_EXPECT_EXPORT)
  MONOFOLD_NVRTC_FUNCTIONS(MONOFOLD_EXPECT_EXPORT)
}

TEST_F(Driver, AThreadNeedsAContext) {
  std::thread([] {
    Address address = 0;
    EXPECT_EQ(cuMemAlloc_v2(&address, 4), code(Code::kInvalidContext));
    EXPECT_EQ(cuStreamSynchronize(nullptr), code(Code::kInvalidContext));
  }).join();
}

TEST_F(Driver, TellsDeviceMemoryFromHostMemory) {
  const auto memory_type = [](Address address) {
    unsigned type = 99;
    int attribute = kPointerMemoryType;
    void* value = &type;
    check(cuPointerGetAttributes(1, &attribute, &value, address));
    return type;
  };
  const Words host(10);
  upload(host);
  EXPECT_EQ(data() % 256, 0U);
  EXPECT_EQ(memory_type(data() + 39), kMemoryTypeDevice);
  EXPECT_EQ(memory_type(data() + 40), 0U);
  EXPECT_EQ(memory_type(reinterpret_cast<Address>(host.data())), 0U);
  EXPECT_EQ(cuMemsetD8Async(data(), 0, 41, nullptr), kErrorInvalidValue);

  Address address = 0;
  EXPECT_EQ(cuMemAlloc_v2(&address, std::size_t{1} << 50U), kErrorOutOfMemory);
}

TEST_F(Driver, StreamsHaveTheirOwnIds) {
  const auto id_of = [](std::uintptr_t handle) {
    Id id = 0;
    check(cuStreamGetId(reinterpret_cast<Stream>(handle), &id));  // NOLINT(*-no-int-to-ptr)
    return id;
  };
  EXPECT_EQ(id_of(0), id_of(1));
  std::set<Id> ids{id_of(1), id_of(2), id_of(reinterpret_cast<std::uintptr_t>(new_stream()))};
  std::thread([&] {
    SetUp();
    ids.insert(id_of(2));
  }).join();
  EXPECT_EQ(ids.size(), 4U);
}

TEST_F(Driver, AGraphReplaysItsWorkAndKeepsItsUserObjects) {
  upload(Words(32));
  const Stream stream = new_stream();
  check(cuStreamBeginCapture_v2(stream, kCaptureModeGlobal));
  check(cuMemsetD8Async(data(), 1, 128, stream));
  check(launch("sum_warps", 0, kOneWarp, stream));

  int status = kCaptureStatusNone;
  Graph graph = nullptr;
  check(cuStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, nullptr, nullptr));
  EXPECT_EQ(status, kCaptureStatusActive);
  bool is_destroyed = false;
  UserObject object = nullptr;
  const auto destroy = [](void* flag) { *static_cast<bool*>(flag) = true; };
  check(cuUserObjectCreate(&object, &is_destroyed, destroy, 1, kUserObjectNoDestructorSync));
  check(cuGraphRetainUserObject(graph, object, 1, kGraphUserObjectMove));
  check(cuStreamEndCapture(stream, &graph));
  EXPECT_EQ(download(), Words(32));

  GraphNode nodes[3];
  std::size_t count = 3;
  int type = -1;
  check(cuGraphGetNodes(graph, nodes, &count));
  ASSERT_EQ(count, 2U);
  check(cuGraphNodeGetType(nodes[1], &type));
  EXPECT_EQ(type, 0);

  GraphExec executable = nullptr;
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  check(cuGraphDestroy(graph));
  check(cuGraphLaunch(executable, nullptr));
  EXPECT_EQ(download(), Words(32, 0x20202020));
  EXPECT_FALSE(is_destroyed);
  check(cuGraphExecDestroy(executable));
  EXPECT_TRUE(is_destroyed);
}

TEST_F(Driver, ForbiddenCallsInvalidateACapture) {
  const Stream stream = new_stream(0);
  const auto expect_forbidden = [&](Code expected, auto call) {
    EXPECT_EQ(capture(stream, [&] { EXPECT_EQ(call(), code(expected)); }),
              code(Code::kCaptureInvalidated));
  };
  Address address = 0;
  Event event = nullptr;
  check(cuEventCreate(&event, kEventDisableTiming));
  check(cuEventRecord(event, stream));
  expect_forbidden(Code::kCaptureUnsupported, [&] { return cuStreamSynchronize(stream); });
  expect_forbidden(Code::kCaptureUnsupported, [&] { return cuMemAlloc_v2(&address, 4); });
  expect_forbidden(Code::kCaptureUnsupported, [&] { return cuEventQuery(event); });
  expect_forbidden(Code::kCaptureImplicit, [&] { return cuStreamSynchronize(nullptr); });
  expect_forbidden(Code::kCaptureIsolation, [&] { return cuStreamWaitEvent(stream, event, 0); });
}

TEST_F(Driver, ARelaxedThreadMayAllocateDuringACapture) {
  const auto allocate = [] {
    int mode = kCaptureModeRelaxed;
    Address address = 0;
    check(cuThreadExchangeStreamCaptureMode(&mode));
    check(cuMemAlloc_v2(&address, 4));
    check(cuMemFree_v2(address));
    check(cuThreadExchangeStreamCaptureMode(&mode));
  };
  EXPECT_EQ(capture(new_stream(), allocate), kSuccess);
}

TEST_F(Driver, AForkedStreamMustRejoinItsCapture) {
  upload(Words(1));
  const Stream origin = new_stream();
  const Stream side = new_stream();
  Event event = nullptr;
  check(cuEventCreate(&event, kEventDisableTiming));
  const auto order = [&](Stream first, Stream second) {
    check(cuEventRecord(event, first));
    check(cuStreamWaitEvent(second, event, 0));
  };
  const auto fork = [&] {
    order(origin, side);
    check(cuMemsetD8Async(data(), 1, 4, side));
  };
  const auto fork_and_join = [&] {
    fork();
    order(side, origin);
  };
  EXPECT_EQ(capture(origin, fork), code(Code::kCaptureUnjoined));
  EXPECT_EQ(capture(origin, fork_and_join), kSuccess);
  EXPECT_EQ(download(), Words(1));
}

TEST(Nvrtc, TakesHeadersAndMacrosAndLogsErrors) {
  const char* name = "some/header.hpp";
  const char* header = "static_assert(ANSWER == 42, \"wrong answer\");";
  Program program = nullptr;
  check(nvrtcCreateProgram(&program, "#include <some/header.hpp>", "a.cu", 1, &header, &name));
  const char* right = "-DANSWER=42";
  const char* wrong = "-DANSWER=41";
  EXPECT_EQ(nvrtcCompileProgram(program, 1, &right), kSuccess);
  EXPECT_NE(nvrtcCompileProgram(program, 1, &wrong), kSuccess);

  std::size_t size = 0;
  check(nvrtcGetProgramLogSize(program, &size));
  std::string log(size, '\0');
  check(nvrtcGetProgramLog(program, log.data()));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "wrong answer", log);
  check(nvrtcDestroyProgram(&program));
}

}  // namespace
}  // namespace monofold::emulator
