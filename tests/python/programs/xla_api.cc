// Compiles only if the bindings' own declarations agree with the header that jaxlib comes with.
#include "xla_api.hpp"

#include <xla/ffi/api/c_api.h>

#include <algorithm>
#include <array>

namespace monofold::python::xla {

static_assert(kMajorVersion == XLA_FFI_API_MAJOR);
static_assert(kOldestMinorVersion <= XLA_FFI_API_MINOR);

constexpr std::array kTheirTypes = {
    XLA_FFI_DataType_PRED, XLA_FFI_DataType_S8,  XLA_FFI_DataType_S16,  XLA_FFI_DataType_S32,
    XLA_FFI_DataType_S64,  XLA_FFI_DataType_U8,  XLA_FFI_DataType_U16,  XLA_FFI_DataType_U32,
    XLA_FFI_DataType_U64,  XLA_FFI_DataType_F16, XLA_FFI_DataType_BF16, XLA_FFI_DataType_F32,
    XLA_FFI_DataType_F64,  XLA_FFI_DataType_C64, XLA_FFI_DataType_C128};
static_assert(std::ranges::equal(kElementTypes, kTheirTypes));

static_assert(kMetadataExtension == XLA_FFI_Extension_Metadata);
static_assert(kArrayAttribute == XLA_FFI_AttrType_ARRAY);
static_assert(kStringAttribute == XLA_FFI_AttrType_STRING);
static_assert(kInvalidArgument == XLA_FFI_Error_Code_INVALID_ARGUMENT);
static_assert(kResourceExhausted == XLA_FFI_Error_Code_RESOURCE_EXHAUSTED);
static_assert(kInternal == XLA_FFI_Error_Code_INTERNAL);

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                \
  static_assert(offsetof(Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(XLA_FFI_##Theirs::theirs))

SAME_FIELD(MetadataExtension, base.type, Metadata_Extension, extension_base.type);
SAME_FIELD(Header, struct_size, CallFrame, struct_size);
SAME_FIELD(Header, extension, CallFrame, extension_start);
SAME_FIELD(Version, major, Api_Version, major_version);
SAME_FIELD(Version, minor, Api_Version, minor_version);
SAME_FIELD(Metadata, version, Metadata, api_version);
SAME_FIELD(Metadata, traits, Metadata, traits);
SAME_FIELD(MetadataExtension, metadata, Metadata_Extension, metadata);

SAME_FIELD(Buffer, type, Buffer, dtype);
SAME_FIELD(Buffer, data, Buffer, data);
SAME_FIELD(Buffer, rank, Buffer, rank);
SAME_FIELD(Buffer, shape, Buffer, dims);
SAME_FIELD(Text, data, ByteSpan, ptr);
SAME_FIELD(Text, size, ByteSpan, len);
SAME_FIELD(Array, type, Array, dtype);
SAME_FIELD(Array, size, Array, size);
SAME_FIELD(Array, data, Array, data);

SAME_FIELD(Buffers, size, Args, size);
SAME_FIELD(Buffers, buffers, Args, args);
SAME_FIELD(Buffers, size, Rets, size);
SAME_FIELD(Buffers, buffers, Rets, rets);
SAME_FIELD(Attributes, size, Attrs, size);
SAME_FIELD(Attributes, kinds, Attrs, types);
SAME_FIELD(Attributes, names, Attrs, names);
SAME_FIELD(Attributes, values, Attrs, attrs);

SAME_FIELD(ErrorRequest, message, Error_Create_Args, message);
SAME_FIELD(ErrorRequest, code, Error_Create_Args, errc);
SAME_FIELD(StreamRequest, context, Stream_Get_Args, ctx);
SAME_FIELD(StreamRequest, stream, Stream_Get_Args, stream);
SAME_FIELD(AllocateRequest, context, DeviceMemory_Allocate_Args, ctx);
SAME_FIELD(AllocateRequest, bytes, DeviceMemory_Allocate_Args, size);
SAME_FIELD(AllocateRequest, alignment, DeviceMemory_Allocate_Args, alignment);
SAME_FIELD(AllocateRequest, memory, DeviceMemory_Allocate_Args, data);
SAME_FIELD(FreeRequest, context, DeviceMemory_Free_Args, ctx);
SAME_FIELD(FreeRequest, bytes, DeviceMemory_Free_Args, size);
SAME_FIELD(FreeRequest, memory, DeviceMemory_Free_Args, data);
SAME_FIELD(DestroyErrorRequest, error, Error_Destroy_Args, error);
SAME_FIELD(Api, destroy_error, Api, XLA_FFI_Error_Destroy);
SAME_FIELD(Api, allocate, Api, XLA_FFI_DeviceMemory_Allocate);
SAME_FIELD(Api, free, Api, XLA_FFI_DeviceMemory_Free);
SAME_FIELD(Api, version, Api, api_version);
SAME_FIELD(Api, create_error, Api, XLA_FFI_Error_Create);
SAME_FIELD(Api, get_stream, Api, XLA_FFI_Stream_Get);

SAME_FIELD(Frame, api, CallFrame, api);
SAME_FIELD(Frame, context, CallFrame, ctx);
SAME_FIELD(Frame, arguments, CallFrame, args);
SAME_FIELD(Frame, results, CallFrame, rets);
SAME_FIELD(Frame, attributes, CallFrame, attrs);

// XLA checks the sizes of the structs that are made here.
static_assert(sizeof(Version) == XLA_FFI_Api_Version_STRUCT_SIZE);
static_assert(sizeof(StreamRequest) == XLA_FFI_Stream_Get_Args_STRUCT_SIZE);
static_assert(sizeof(AllocateRequest) == XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE);
static_assert(sizeof(FreeRequest) == XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE);
static_assert(sizeof(DestroyErrorRequest) == XLA_FFI_Error_Destroy_Args_STRUCT_SIZE);
static_assert(offsetof(ErrorRequest, code) + sizeof(int) == XLA_FFI_Error_Create_Args_STRUCT_SIZE);

}  // namespace monofold::python::xla
