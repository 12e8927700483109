// Puts an op's kernels behind Paddle's custom-op layer, and so into the dynamic
// graph, the static graph and autograd.
//
// That layer takes few attribute types, and aborts the process if shape
// inference throws. So each op has the same string attributes instead, written
// by run/worker/bridge.py: the messages for InferMeta and the kernel, and the
// shapes and dtypes that InferMeta has already given.
#include <cstring>

#include "arguments.h"
#include "invoke.h"
#include "paddle/phi/api/ext/op_meta_info.h"
#include "paddle/phi/api/include/context_pool.h"

namespace opkit {
namespace {

// The attributes of one order of derivative, the forward op being order 0.
enum Field { kInferMeta, kKernel, kSlots, kDeclared, kFieldCount };
constexpr int kOrderCount = 2;

using Attributes = std::vector<paddle::any>;
using Shape = std::vector<int64_t>;

const char* Get(const Attributes& attributes, int order, Field field) {
  const paddle::any& value = attributes.at(order * kFieldCount + field);
  return paddle::any_cast<const std::string&>(value).c_str();
}

template <int kOrder>
void Compute(paddle::CustomOpKernelContext* call) {
  const Attributes& attributes = call->Attrs();
  const auto& context = *static_cast<const phi::CPUContext*>(
      paddle::experimental::DeviceContextPool::Instance().Get(phi::CPUPlace()));

  const std::vector<paddle::Tensor>& given = *call->AllMutableInput();
  std::vector<phi::DenseTensor> tensors(given.size());
  Inputs inputs(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i].defined() || !given[i].impl()->has_allocation()) continue;
    tensors[i] = *static_cast<phi::DenseTensor*>(given[i].impl().get());
    inputs[i] = &tensors[i];
  }

  // PIR reads an empty shape as an absent input when it builds a gradient, so
  // 0-d inputs and their gradients cross the layer with the shape [1].
  Reader slots(Get(attributes, kOrder, kSlots));
  for (size_t slot : slots.List<size_t>(&Reader::Integer)) {
    tensors.at(slot).Resize(common::make_ddim(Shape()));
  }
  const auto lifted_outputs = slots.List<size_t>(&Reader::Integer);

  // The dynamic graph leaves out the gradient of an output that nothing used.
  for (int64_t left = slots.Integer(); left > 0; --left) {
    const size_t slot = slots.Integer();
    const phi::DenseTensor& output = tensors.at(slots.Integer());
    if (inputs.at(slot)) continue;
    inputs[slot] = &tensors[slot].Resize(output.dims());
    void* zeros = context.Alloc(&tensors[slot], output.dtype());
    if (zeros) std::memset(zeros, 0, BytesOf(output));
  }

  std::vector<paddle::Tensor>& returned = *call->AllMutableOutput();
  std::vector<phi::DenseTensor> results(returned.size());
  Outputs outputs;
  for (phi::DenseTensor& result : results) outputs.push_back(&result);

  // The layer cannot be told of memory that an output shares with an input. So
  // a kernel that works in place does so on a copy.
  for (int64_t left = slots.Integer(); left > 0; --left) {
    phi::DenseTensor& result = results.at(slots.Integer());
    phi::DenseTensor& input = tensors.at(slots.Integer());
    if (slots.Integer() && input.numel() > 0) {
      const phi::DenseTensor original = input;
      input.clear();
      std::memcpy(context.Alloc(&input, input.dtype()),
                  original.data(),
                  BytesOf(original));
    }
    result = input;
  }
  RunInferMeta(Get(attributes, kOrder, kInferMeta), inputs, outputs, true);
  RunKernel(Get(attributes, kOrder, kKernel), inputs, outputs, context);

  for (size_t slot : slots.List<size_t>(&Reader::Integer)) {
    phi::DenseTensor& result = results.at(slot);
    if (result.has_allocation()) continue;
    if (result.dims().size() < 0 || result.numel() < 0) result.Resize({0});
    const bool has_dtype = result.dtype() != phi::DataType::UNDEFINED;
    context.Alloc(&result, has_dtype ? result.dtype() : phi::DataType::FLOAT32);
  }

  for (size_t slot : lifted_outputs) results.at(slot).Resize({1});
  for (size_t i = 0; i < results.size(); ++i) {
    *static_cast<phi::DenseTensor*>(returned[i].impl().get()) = results[i];
  }
}

std::vector<std::pair<phi::DataType, Shape>> Declared(
    const Attributes& attributes, int order) {
  Reader in(Get(attributes, order, kDeclared));
  std::vector<std::pair<phi::DataType, Shape>> metas(in.Integer());
  for (auto& [dtype, shape] : metas) {
    dtype = phi::DataType(in.Integer());
    shape = in.List<int64_t>(&Reader::Integer);
  }
  return metas;
}

template <int kOrder>
std::vector<Shape> InferShape(const std::vector<Shape>&,
                              const std::vector<std::vector<Shape>>&,
                              const Attributes& attributes) {
  std::vector<Shape> shapes;
  for (auto& meta : Declared(attributes, kOrder)) shapes.push_back(meta.second);
  return shapes;
}

template <int kOrder>
std::vector<phi::DataType> InferDtype(
    const std::vector<phi::DataType>&,
    const std::vector<std::vector<phi::DataType>>&,
    const Attributes& attributes) {
  std::vector<phi::DataType> dtypes;
  for (auto& meta : Declared(attributes, kOrder)) dtypes.push_back(meta.first);
  return dtypes;
}

template <int kOrder>
void Define(const char* name, Reader* in) {
  std::vector<std::string> attributes;
  for (int i = 0; i < kOrderCount * kFieldCount; ++i) {
    attributes.push_back("field_" + std::to_string(i) + ": std::string");
  }
  paddle::OpMetaInfoBuilder builder(name, kOrder);
  builder.Inputs(in->List<std::string>(&Reader::Word));
  builder.Outputs(in->List<std::string>(&Reader::Word));
  builder.Attrs(std::move(attributes))
      .SetKernelFn(Compute<kOrder>)
      .SetInferShapeFn(InferShape<kOrder>)
      .SetInferDtypeFn(InferDtype<kOrder>);
}

}  // namespace
}  // namespace opkit

// `layout` lists the names of the inputs and of the outputs, for each order.
extern "C" void opkit_define(const char* name, int orders, const char* layout) {
  opkit::Reader in(layout);
  opkit::Define<0>(name, &in);
  if (orders > 1) opkit::Define<1>(name, &in);
}
