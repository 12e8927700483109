// The C functions that opkit/run/abi.py calls. Each gives 0, or 1 and an error
// for opkit_text.
#include <cstring>
#include <deque>

#include "crash_report.h"
#include "guarded_memory.h"
#include "invoke.h"
#include "paddle/phi/core/generator.h"

extern "C" {

enum OpkitState : int32_t {
  kOpkitAbsent,     // An input that is not given, an output that is not wanted.
  kOpkitPresent,
  kOpkitNoBuffer,   // Only shape and dtype are there.
  kOpkitModified,   // An input that the kernel wrote to.
  kOpkitTooSmall,   // An output whose buffer is smaller than its shape.
};

struct OpkitTensor {
  const char* name;
  void* data;
  OpkitState state;
  int32_t dtype;
  int32_t rank;  // -1 if no shape was set.
  int64_t dims[9];
};

struct OpkitCall {
  const char* infer_meta;
  const char* kernel;  // Null to run InferMeta alone, as when building a graph.
  OpkitTensor* inputs;
  OpkitTensor* declared;  // The outputs as InferMeta left them.
  OpkitTensor* outputs;   // Their data lasts until the next call.
  int32_t input_count;
  int32_t output_count;
  opkit::Flush flush;
  uint8_t fill;
  uint64_t seed;
};

}  // extern "C"

namespace {

thread_local std::string text;
// The inputs of the last call, then its outputs.
thread_local std::deque<phi::DenseTensor> tensors;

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

class GuardedAllocator : public phi::Allocator {
 public:
  explicit GuardedAllocator(const OpkitCall* call) : call_(call) {}

  AllocationPtr Allocate(size_t size) override {
    // Paddle gives an empty tensor a null pointer too.
    void* data = size ? opkit::AllocateGuarded(size, call_->flush, call_->fill)
                      : nullptr;
    return AllocationPtr(new phi::Allocation(data, size, phi::CPUPlace()),
                         Release);
  }

 private:
  static void Release(phi::Allocation* allocation) {
    if (allocation->ptr()) opkit::FreeGuarded(allocation->ptr());
    delete allocation;
  }

  const OpkitCall* call_;
};

// The call that is running, from which a crash report names a buffer.
thread_local const OpkitCall* running = nullptr;

const char* NameOfBuffer(const void* data) {
  for (size_t i = 0; running && i < tensors.size(); ++i) {
    if (!tensors[i].has_allocation() || tensors[i].Holder()->ptr() != data) {
      continue;
    }
    const int output = static_cast<int>(i) - running->input_count;
    return output < 0 ? running->inputs[i].name : running->outputs[output].name;
  }
  return "a temporary tensor";
}

void Describe(const phi::DenseTensor& tensor, OpkitTensor* to) {
  to->dtype = static_cast<int32_t>(tensor.dtype());
  to->rank = tensor.dims().size();
  for (int i = 0; i < to->rank; ++i) to->dims[i] = tensor.dims()[i];
}

size_t BytesOf(const phi::DenseTensor& tensor) {
  return tensor.numel() * phi::SizeOf(tensor.dtype());
}

void Collect(phi::DenseTensor* tensor, OpkitTensor* to) {
  Describe(*tensor, to);
  if (!tensor->has_allocation() || to->rank < 0 || tensor->numel() < 0) {
    to->state = kOpkitNoBuffer;
  } else if (tensor->capacity() < tensor->meta().offset + BytesOf(*tensor)) {
    to->state = kOpkitTooSmall;
  } else {
    to->data = tensor->data();
  }
}

void Run(OpkitCall* call) {
  tensors.clear();
  GuardedAllocator allocator(call);

  opkit::Inputs inputs;
  for (int i = 0; i < call->input_count; ++i) {
    const OpkitTensor& input = call->inputs[i];
    phi::DenseTensor& copy = tensors.emplace_back();
    inputs.push_back(input.state == kOpkitAbsent ? nullptr : &copy);
    if (input.state == kOpkitAbsent) continue;
    // Not set_meta, which refuses the -1 of a size that is not known yet.
    copy.set_type(phi::DataType(input.dtype));
    copy.Resize(phi::DDim(input.dims, input.rank));
    if (input.state == kOpkitNoBuffer) continue;
    copy.ResetHolder(allocator.Allocate(BytesOf(copy)));
    if (BytesOf(copy)) std::memcpy(copy.data(), input.data, BytesOf(copy));
  }
  opkit::Outputs outputs;
  for (int i = 0; i < call->output_count; ++i) {
    phi::DenseTensor& output = tensors.emplace_back();
    outputs.push_back(call->outputs[i].state == kOpkitAbsent ? nullptr
                                                             : &output);
  }

  opkit::RunInferMeta(
      call->infer_meta, inputs, outputs, call->kernel != nullptr);
  for (int i = 0; i < call->output_count; ++i) {
    if (outputs[i]) Describe(*outputs[i], &call->declared[i]);
  }
  if (!call->kernel) return;

  const std::shared_ptr<phi::Generator>& generator = phi::DefaultCPUGenerator();
  generator->SetCurrentSeed(call->seed);
  phi::CPUContext context;
  context.SetAllocator(&allocator);
  context.SetHostAllocator(&allocator);
  context.SetZeroAllocator(&allocator);
  context.SetHostZeroAllocator(&allocator);
  context.SetGenerator(generator.get());
  context.SetHostGenerator(generator.get());
  opkit::RunKernel(call->kernel, inputs, outputs, context);

  for (int i = 0; i < call->output_count; ++i) {
    if (outputs[i]) Collect(outputs[i], &call->outputs[i]);
  }
  for (int i = 0; i < call->input_count; ++i) {
    OpkitTensor& input = call->inputs[i];
    if (input.state != kOpkitPresent) continue;
    const bool is_intact =
        tensors[i].dims() == phi::DDim(input.dims, input.rank) &&
        (BytesOf(tensors[i]) == 0 ||
         std::memcmp(tensors[i].data(), input.data, BytesOf(tensors[i])) == 0);
    if (!is_intact) input.state = kOpkitModified;
  }
}

}  // namespace

extern "C" {

const char* opkit_text() { return text.c_str(); }

// On success the text lists the library's kernels.
int opkit_load(const char* path, int* library) {
  return Catching([&] {
    *library = opkit::Load(path);
    text = opkit::ListKernels(*library);
  });
}

int opkit_run(OpkitCall* call) {
  running = call;
  const int status = Catching([&] { Run(call); });
  running = nullptr;
  return status;
}

void opkit_report_crashes() { opkit::ReportCrashes(NameOfBuffer); }

}  // extern "C"
