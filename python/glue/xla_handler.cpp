#include "python/glue/xla_handler.hpp"

#include <cstdint>
#include <exception>

#include "python/glue/linear_map.hpp"
#include "raysum/error.hpp"

namespace raysum::python {
namespace {

xla::Error* fail(const xla::CallFrame& frame, int code, const char* message) {
  xla::CreateError request{sizeof(request), nullptr, message, code};
  return frame.api->create_error(&request);
}

int code_of(ErrorKind kind) {
  if (kind == ErrorKind::invalid_argument) return xla::kInvalidArgument;
  return kind == ErrorKind::out_of_memory ? xla::kResourceExhausted : xla::kInternal;
}

// Nothing here depends on the minor version, so the handler claims XLA's own.
void describe(const xla::Api& api, xla::Metadata& metadata) {
  metadata.api_version = {sizeof(xla::Version), nullptr, xla::kMajorVersion, api.api_version.minor_version};
  metadata.traits = 0;
}

bool is_one_float_array(const xla::Buffers& list) { return list.size == 1 && list.buffers[0]->dtype == xla::kFloat32; }

OutputView view_of(const xla::Buffers& list, Device device) {
  const xla::Buffer& buffer = *list.buffers[0];
  return {static_cast<float*>(buffer.data), Shape(buffer.dims, buffer.dims + buffer.rank), device};
}

std::int64_t attribute(const xla::CallFrame& frame, int index) {
  return *static_cast<const std::int64_t*>(frame.attrs.attrs[index]->value);
}

template <bool kOnGpu>
xla::Error* handle(xla::CallFrame* frame) {
  if (frame->extension_start != nullptr && frame->extension_start->type == xla::kMetadataExtension) {
    describe(*frame->api, *reinterpret_cast<xla::MetadataExtension*>(frame->extension_start)->metadata);
    return nullptr;
  }
  if (!is_one_float_array(frame->args) || !is_one_float_array(frame->rets) || frame->attrs.size != 2) {
    return fail(*frame, xla::kInvalidArgument, "Raysum's call needs one float32 array each way, and two attributes.");
  }
  xla::GetStream query{sizeof(query), nullptr, frame->ctx, nullptr};
  if (xla::Error* error = kOnGpu ? frame->api->get_stream(&query) : nullptr) return error;
  const Device device = kOnGpu ? Device::cuda() : Device::cpu();
  try {
    reinterpret_cast<const LinearMap*>(attribute(*frame, 0))
        ->apply(attribute(*frame, 1) != 0, view_of(frame->args, device), view_of(frame->rets, device),
                {.stream = static_cast<Stream>(query.stream)});
    return nullptr;
  } catch (const Error& error) {
    return fail(*frame, code_of(error.kind()), error.what());
  } catch (const std::exception& error) {
    return fail(*frame, xla::kInternal, error.what());
  }
}

}  // namespace

xla::Handler* xla_handler(bool on_gpu) { return on_gpu ? &handle<true> : &handle<false>; }

}  // namespace raysum::python
