// The part of XLA's foreign function interface that monofold uses, so that building needs no
// jaxlib. A struct stops at the last field that is used, unless another one holds it or it is made
// here. tests/python/programs/xla_api.cc compares all this with jaxlib's header.
#pragma once

#include <monofold/dtype.hpp>

#include <cstddef>

namespace monofold::python::xla {

// The versions that these declarations hold for.
inline constexpr int kMajorVersion = 0;
inline constexpr int kOldestMinorVersion = 1;
inline constexpr int kNewestMinorVersion = 6;

// XLA's number for each DType, in that order.
inline constexpr int kElementTypes[detail::kDTypeCount] = {1, 2,  3,  4,  5,  6,  7, 8,
                                                           9, 10, 16, 11, 12, 15, 18};

inline constexpr int kMetadataExtension = 1;

inline constexpr int kArrayAttribute = 1;
inline constexpr int kStringAttribute = 4;

inline constexpr int kInvalidArgument = 3;
inline constexpr int kResourceExhausted = 8;
inline constexpr int kInternal = 13;

struct Error;
struct Context;

struct Extension {
  std::size_t struct_size;
  int type;
  Extension* next;
};

// How most structs start.
struct Header {
  std::size_t struct_size;
  Extension* extension;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  std::size_t struct_size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Buffer {
  Header header;
  int type;
  void* data;
  int64_t rank;
  const int64_t* shape;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Array {
  int type;
  std::size_t size;
  const void* data;
};

// A call's arguments, or its results.
struct Buffers {
  Header header;
  int64_t size;
  const int* kinds;
  const Buffer* const* buffers;
};

struct Attributes {
  Header header;
  int64_t size;
  const int* kinds;
  const Text* const* names;
  const void* const* values;
};

struct ErrorRequest {
  Header header;
  const char* message;
  int code;
};

struct StreamRequest {
  Header header;
  Context* context;
  void* stream;
};

struct AllocateRequest {
  Header header;
  Context* context;
  std::size_t bytes;
  std::size_t alignment;
  void* memory;
};

struct FreeRequest {
  Header header;
  Context* context;
  std::size_t bytes;
  void* memory;
};

struct DestroyErrorRequest {
  Header header;
  Error* error;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Error* (*create_error)(ErrorRequest*);
  const void* get_message;
  void (*destroy_error)(DestroyErrorRequest*);
  const void* register_handler;
  Error* (*get_stream)(StreamRequest*);
  const void* unused[4];
  Error* (*allocate)(AllocateRequest*);
  Error* (*free)(FreeRequest*);
};

struct Frame {
  Header header;
  const Api* api;
  Context* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

}  // namespace monofold::python::xla
