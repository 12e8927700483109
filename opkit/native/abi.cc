// The C functions that run/worker/abi.py calls. Each gives 0, or 1 and an error
// for opkit_text.
#include <cstring>
#include <deque>

#include "crash_report.h"
#include "device.h"
#include "faults.h"
#include "invoke.h"
#include "throw_site.h"

extern "C" {

enum OpkitState : int32_t {
  kOpkitAbsent,  // An input that is not given, an output that is not wanted.
  kOpkitPresent,
  kOpkitNoBuffer,  // Only shape and dtype are there.
  kOpkitModified,  // An input that the kernel wrote to.
  kOpkitTooSmall,  // An output whose buffer is smaller than its shape.
  kOpkitOnHost,    // An input that a GPU kernel asks to have left on the host.
};

struct OpkitTensor {
  const char* name;
  void* data;  // Of an input. An output's is fetched with opkit_read.
  OpkitState state;
  int32_t dtype;
  int32_t rank;  // -1 if no shape was set.
  // The input that an output starts out as, or that a later input is. Else -1.
  int32_t alias;
  int64_t dims[9];
};

struct OpkitCall {
  const char* infer_meta;
  const char* kernel;  // Null to run InferMeta alone, as when building a graph.
  OpkitTensor* inputs;
  OpkitTensor* declared;  // The outputs as InferMeta left them.
  OpkitTensor* outputs;
  int32_t input_count;
  int32_t output_count;
  int32_t library;
  int32_t timed_runs;  // How many more times to run the kernel, for `seconds`.
  double seconds;
  opkit::Conditions conditions;
};

}  // extern "C"

namespace {

thread_local std::string text;
// The inputs of the last call, then its outputs.
thread_local std::deque<phi::DenseTensor> tensors;
// The call that is running, from which a fault's report names a buffer.
thread_local const OpkitCall* running = nullptr;

template <typename Action>
int Catching(Action action) {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    text = error.what();
  } catch (...) {
    text = "The op threw something that is not a std::exception.";
  }
  return 1;
}

void Describe(const phi::DenseTensor& tensor, OpkitTensor* to) {
  to->dtype = static_cast<int32_t>(tensor.dtype());
  to->rank = tensor.dims().size();
  for (int i = 0; i < to->rank; ++i) to->dims[i] = tensor.dims()[i];
}

using opkit::BytesOf;

void Collect(const phi::DenseTensor& tensor, OpkitTensor* to) {
  Describe(tensor, to);
  if (!tensor.has_allocation() || to->rank < 0 || tensor.numel() < 0) {
    to->state = kOpkitNoBuffer;
  } else if (tensor.capacity() < tensor.meta().offset + BytesOf(tensor)) {
    to->state = kOpkitTooSmall;
  }
}

bool IsIntact(const phi::DenseTensor& tensor,
              const OpkitTensor& original,
              opkit::Device* device) {
  if (tensor.dims() != phi::DDim(original.dims, original.rank)) return false;
  // In pieces, so that a huge input is not held a third time.
  const size_t size = BytesOf(tensor), most = std::min<size_t>(size, 1 << 24);
  const std::unique_ptr<char[]> piece(new char[most]);
  for (size_t at = 0; at < size; at += most) {
    const size_t count = std::min(most, size - at);
    device->Copy(
        piece.get(), static_cast<const char*>(tensor.data()) + at, count);
    if (std::memcmp(piece.get(), static_cast<char*>(original.data) + at, count))
      return false;
  }
  return true;
}

void Upload(const OpkitTensor& input,
            const phi::DeviceContext& context,
            opkit::Device* device,
            phi::DenseTensor* to) {
  void* data = input.state == kOpkitOnHost ? context.HostAlloc(to, to->dtype())
                                           : context.Alloc(to, to->dtype());
  if (BytesOf(*to)) device->Copy(data, input.data, BytesOf(*to));
}

bool HasData(const OpkitTensor& input) {
  return input.state == kOpkitPresent || input.state == kOpkitOnHost;
}

void Run(OpkitCall* call) {
  tensors.clear();
  opkit::Device& device = opkit::DeviceOf(call->library);
  const phi::DeviceContext& context = device.Begin(call->conditions);
  opkit::TakeHazards(nullptr);  // Those of a call that threw.

  opkit::Inputs inputs;
  for (int i = 0; i < call->input_count; ++i) {
    const OpkitTensor& input = call->inputs[i];
    phi::DenseTensor& copy = tensors.emplace_back();
    inputs.push_back(input.state == kOpkitAbsent ? nullptr : &copy);
    if (input.state == kOpkitAbsent) continue;
    if (input.alias >= 0) {
      copy = tensors[input.alias];
      inputs.back() = inputs[input.alias];
      continue;
    }
    // Not set_meta, which refuses the -1 of a size that is not known yet.
    copy.set_type(phi::DataType(input.dtype));
    copy.Resize(phi::DDim(input.dims, input.rank));
    if (HasData(input)) Upload(input, context, &device, &copy);
  }
  opkit::Outputs outputs;
  for (int i = 0; i < call->output_count; ++i) {
    phi::DenseTensor& output = tensors.emplace_back();
    if (call->outputs[i].alias >= 0) output = tensors[call->outputs[i].alias];
    outputs.push_back(call->outputs[i].state == kOpkitAbsent ? nullptr
                                                             : &output);
  }

  opkit::RunInferMeta(
      call->infer_meta, inputs, outputs, call->kernel != nullptr);
  for (int i = 0; i < call->output_count; ++i) {
    if (outputs[i]) Describe(*outputs[i], &call->declared[i]);
  }
  if (!call->kernel) return;

  opkit::RunKernel(call->kernel, inputs, outputs, context);
  if (call->timed_runs) {
    call->seconds = device.Seconds([&] {
      opkit::RunKernel(
          call->kernel, inputs, outputs, context, call->timed_runs);
    });
  }
  device.Finish();

  for (int i = 0; i < call->output_count; ++i) {
    if (outputs[i]) Collect(*outputs[i], &call->outputs[i]);
  }
  for (int i = 0; i < call->input_count; ++i) {
    OpkitTensor& input = call->inputs[i];
    if (HasData(input) && !IsIntact(tensors[i], input, &device)) {
      input.state = kOpkitModified;
    }
  }
  text = opkit::TakeHazards(opkit::AddressIn(call->library));
}

}  // namespace

opkit::BufferContents opkit::ContentsOfBuffer(const void* data, size_t size) {
  for (size_t i = 0; running && i < tensors.size(); ++i) {
    const void* own =
        tensors[i].has_allocation() ? tensors[i].Holder()->ptr() : nullptr;
    if (own < data || own >= static_cast<const char*>(data) + size) continue;
    const int output = static_cast<int>(i) - running->input_count;
    const OpkitTensor& tensor =
        output < 0 ? running->inputs[i] : running->outputs[output];
    return {tensor.name, phi::SizeOf(tensors[i].dtype())};
  }
  return {Sentence("a temporary tensor"), 0};
}

extern "C" {

const char* opkit_text() { return text.c_str(); }

// On success the text lists the library's kernels.
int opkit_load(const char* path, int* library) {
  return Catching([&] {
    *library = opkit::Load(path);
    text = opkit::ListKernels(*library);
  });
}

// On success the text lists the kernel's hazards.
int opkit_run(OpkitCall* call) {
  running = call;
  const int status = Catching([&] { Run(call); });
  running = nullptr;
  return status;
}

// Copies out an output of the last call.
int opkit_read(const OpkitCall* call, int output, void* to) {
  return Catching([&] {
    const phi::DenseTensor& tensor = tensors.at(call->input_count + output);
    opkit::DeviceOf(call->library).Copy(to, tensor.data(), BytesOf(tensor));
  });
}

// On success the text lists the library's frames from which the last call
// threw, if it did.
int opkit_throw_site(int library) {
  return Catching([&] {
    text = opkit::OffsetsIn(opkit::AddressIn(library), opkit::LastThrowSite());
  });
}

void opkit_report_crashes() { opkit::ReportCrashes(); }

}  // extern "C"
