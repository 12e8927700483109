#include "opkit/host_copies.h"

#include <algorithm>
#include <deque>
#include <map>

#include "gpu_device.h"
#include "platform.h"

namespace opkit::gpu {
namespace {

using phi::DataType;
using phi::DenseTensor;

bool IsOnGpu(const DenseTensor& tensor) {
  return tensor.has_allocation() &&
         tensor.place().GetType() == phi::AllocationType::GPU;
}

size_t SizeOfElements(const DenseTensor& tensor) {
  return tensor.numel() * phi::SizeOf(tensor.dtype());
}

void Transfer(void* to, const void* from, size_t size) {
  if (size) Require(cudaMemcpy(to, from, size, cudaMemcpyDefault));
}

template <typename From, typename To>
DenseTensor Converted(const DenseTensor& tensor) {
  DenseTensor result;
  To* to = TheContext().HostAlloc<To>(&result.Resize(tensor.dims()));
  const From* from = tensor.data<From>();
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    to[i] = static_cast<To>(from[i]);
  }
  return result;
}

DenseTensor Widened(const DenseTensor& tensor) {
  return tensor.dtype() == DataType::FLOAT16
             ? Converted<phi::dtype::float16, float>(tensor)
             : Converted<phi::dtype::bfloat16, float>(tensor);
}

DenseTensor Narrowed(const DenseTensor& tensor, DataType narrow) {
  return narrow == DataType::FLOAT16
             ? Converted<float, phi::dtype::float16>(tensor)
             : Converted<float, phi::dtype::bfloat16>(tensor);
}

bool FitsItsBuffer(const DenseTensor& tensor) {
  return tensor.has_allocation() && tensor.numel() >= 0 &&
         tensor.meta().offset + SizeOfElements(tensor) <= tensor.capacity();
}

void RequireDeviceBuffer(const char* name,
                         const std::string& verb,
                         const void* address,
                         size_t size) {
  const Buffer buffer = FindBuffer(address);
  const std::string action = std::string(name) + ' ' + verb + ' ';
  if (!buffer.data)
    Die("bounds",
        action + Sentence("memory that is not the device's"),
        Backtrace());
  const ptrdiff_t offset = static_cast<const char*>(address) - buffer.data;
  if (offset >= 0 && offset + size <= buffer.size) return;
  const BufferContents contents = ContentsOfBuffer(buffer.data, buffer.size);
  const ptrdiff_t last = offset < 0 ? offset : offset + size - 1;
  Die("bounds",
      action + DescribeOverrun(contents, buffer.size, last),
      Backtrace());
}

}  // namespace

struct HostCopies::Copies {
  struct Mirror {
    std::shared_ptr<phi::Allocation> host;
    std::shared_ptr<phi::Allocation> device;  // Null unless a tensor has it.
    bool is_written = false;
  };

  Mirror& MirrorOf(void* device, size_t size) {
    Mirror& mirror = mirrors[device];
    if (!mirror.host) {
      mirror.host = const_cast<phi::Allocator&>(TheContext().GetHostAllocator())
                        .Allocate(size);
      Transfer(mirror.host->ptr(), device, size);
    }
    return mirror;
  }

  DenseTensor& OnHost(const DenseTensor& tensor, bool is_written) {
    DenseTensor& copy = tensors.emplace_back(tensor);
    if (IsOnGpu(tensor)) {
      Mirror& mirror =
          MirrorOf(tensor.Holder()->ptr(), tensor.Holder()->size());
      mirror.device = tensor.Holder();
      mirror.is_written |= is_written;
      copy = DenseTensor(mirror.host, tensor.meta());
    }
    if (tensor.dtype() == narrow && FitsItsBuffer(copy)) copy = Widened(copy);
    if (copy.dtype() == narrow) copy.set_type(DataType::FLOAT32);
    return copy;
  }

  void PutOnDevice(DenseTensor result, DenseTensor* output) const {
    // Some results are float32 for a half type too, as a norm's mean is.
    const bool was_widened = narrow != DataType::UNDEFINED &&
                             result.dtype() == DataType::FLOAT32 &&
                             output->dtype() != DataType::FLOAT32;
    if (!FitsItsBuffer(result)) {
      output->Resize(result.dims());
      return;
    }
    if (was_widened) result = Narrowed(result, narrow);
    for (const auto& [address, mirror] : mirrors) {
      if (address && mirror.device && mirror.host == result.Holder()) {
        *output = DenseTensor(mirror.device, result.meta());
        return;
      }
    }
    output->Resize(result.dims()).set_layout(result.layout());
    void* data = TheContext().Alloc(output, result.dtype());
    if (result.numel()) Transfer(data, result.data(), SizeOfElements(result));
  }

  const char* name;
  DataType narrow;
  phi::CPUContext context;
  std::map<void*, Mirror> mirrors;  // By the device's address.
  std::deque<DenseTensor> tensors;
  std::deque<std::vector<DenseTensor*>> lists;
  std::map<DenseTensor*, DenseTensor*> outputs;  // Each with its copy.
  std::map<DenseTensor*, phi::DDim> shapes;  // To give back to these copies.
};

HostCopies::HostCopies(const char* name, DataType narrow)
    : copies_(new Copies{name, narrow}) {
  const phi::GPUContext& own = TheContext();
  phi::CPUContext& context = copies_->context;
  context.SetAllocator(&own.GetHostAllocator());
  context.SetZeroAllocator(&own.GetHostAllocator());
  context.SetHostAllocator(&own.GetHostAllocator());
  context.SetHostZeroAllocator(&own.GetHostAllocator());
  context.SetGenerator(own.GetGenerator());
  context.SetHostGenerator(own.GetGenerator());
}

HostCopies::~HostCopies() = default;

const phi::CPUContext& HostCopies::operator()(const phi::GPUContext&) {
  return copies_->context;
}

const Eigen::DefaultDevice& HostCopies::operator()(const Eigen::GpuDevice&) {
  // It has no members, so Eigen's headers are not needed to make one.
  static const char empty = 0;
  return reinterpret_cast<const Eigen::DefaultDevice&>(empty);
}

DataType HostCopies::operator()(DataType dtype) const {
  return dtype != DataType::UNDEFINED && dtype == copies_->narrow
             ? DataType::FLOAT32
             : dtype;
}

const DenseTensor& HostCopies::operator()(const DenseTensor& input) {
  // GPU kernels take a scalar or a shape from the host, and nothing else.
  const bool is_shape =
      input.dims().size() == 1 && !copies_->tensors.empty() &&
      (input.dtype() == DataType::INT32 || input.dtype() == DataType::INT64);
  if (input.has_allocation() && !IsOnGpu(input) && input.numel() > 1 &&
      !is_shape) {
    Die("bounds",
        Sentence("{function} reads a tensor that is not the device's",
                 {{"function", copies_->name}}),
        Backtrace());
  }
  return copies_->OnHost(input, false);
}

const DenseTensor* HostCopies::operator()(const DenseTensor* input) {
  return input ? &(*this)(*input) : nullptr;
}

HostCopies::Inputs HostCopies::operator()(const Inputs& inputs) {
  Inputs copies;
  for (const DenseTensor* input : inputs) copies.push_back((*this)(input));
  return copies;
}

std::vector<DenseTensor> HostCopies::operator()(
    const std::vector<DenseTensor>& inputs) {
  std::vector<DenseTensor> copies;
  for (const DenseTensor& input : inputs) copies.push_back((*this)(input));
  return copies;
}

paddle::optional<DenseTensor> HostCopies::operator()(
    const paddle::optional<DenseTensor>& input) {
  if (!input) return input;
  return (*this)(*input);
}

paddle::optional<HostCopies::Inputs> HostCopies::operator()(
    const paddle::optional<Inputs>& inputs) {
  if (!inputs) return inputs;
  return (*this)(*inputs);
}

DenseTensor* HostCopies::operator()(DenseTensor* output) {
  if (!output) return nullptr;
  DenseTensor*& copy = copies_->outputs[output];
  if (!copy) copy = &copies_->OnHost(*output, true);
  return copy;
}

std::vector<DenseTensor*> HostCopies::operator()(
    const std::vector<DenseTensor*>& outputs) {
  std::vector<DenseTensor*> copies;
  for (DenseTensor* output : outputs) copies.push_back((*this)(output));
  return copies;
}

std::vector<DenseTensor*>* HostCopies::operator()(
    std::vector<DenseTensor*>* outputs) {
  return outputs ? &copies_->lists.emplace_back((*this)(*outputs)) : nullptr;
}

void* HostCopies::Pointer(const void* pointer, bool is_written) {
  const Buffer buffer = FindBuffer(pointer);
  if (!buffer.data) return const_cast<void*>(pointer);
  Copies::Mirror& mirror = copies_->MirrorOf(buffer.data, buffer.size);
  mirror.is_written |= is_written;
  return static_cast<char*>(mirror.host->ptr()) +
         (static_cast<const char*>(pointer) - buffer.data);
}

void HostCopies::RequireOnDevice(const void* data) const {
  RequireDeviceBuffer(copies_->name, Sentence("uses"), data, 1);
}

void HostCopies::FitToReduction(const DenseTensor& x,
                                const phi::IntArray& axes,
                                bool keeps_dims,
                                DenseTensor* out) {
  const int rank = x.dims().size();
  const std::vector<int64_t>& listed = axes.GetData();
  std::vector<int64_t> sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_reduced =
        listed.empty() || std::count(listed.begin(), listed.end(), axis) ||
        std::count(listed.begin(), listed.end(), axis - rank);
    if (!is_reduced || keeps_dims)
      sizes.push_back(is_reduced ? 1 : x.dims()[axis]);
  }
  const phi::DDim reduced = common::make_ddim(sizes);
  if (common::product(reduced) != out->numel()) return;
  copies_->shapes[out] = out->dims();
  out->Resize(reduced);
}

bool HostCopies::HasWork() const {
  const auto is_empty = [](const DenseTensor& tensor) {
    return tensor.has_allocation() && tensor.numel() == 0;
  };
  const auto& tensors = copies_->tensors;
  return tensors.empty() ||
         !std::all_of(tensors.begin(), tensors.end(), is_empty);
}

void HostCopies::CopyBack() {
  for (const auto& [copy, shape] : copies_->shapes) copy->Resize(shape);
  for (const auto& [device, mirror] : copies_->mirrors) {
    if (mirror.is_written)
      Transfer(device, mirror.host->ptr(), mirror.host->size());
  }
  for (const auto& [output, copy] : copies_->outputs)
    copies_->PutOnDevice(*copy, output);
}

void ReadDevice(const char* name, const void* from, void* to, size_t size) {
  if (size) RequireDeviceBuffer(name, Sentence("reads"), from, size);
  Transfer(to, from, size);
}

void WriteDevice(const char* name, const void* from, void* to, size_t size) {
  if (size) RequireDeviceBuffer(name, Sentence("writes"), to, size);
  Transfer(to, from, size);
}

}  // namespace opkit::gpu
