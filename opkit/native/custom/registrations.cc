// The builder behind PD_BUILD_OP, in place of Paddle's. That one keeps each
// name for the life of the process, so an op could never be loaded again.
#include <deque>

#include "registration.h"

namespace opkit::custom {
namespace {

std::deque<Registration>& Registrations() {
  static auto* all = new std::deque<Registration>;
  return *all;
}

std::string EntryName(std::string op, size_t order) {
  const std::string prefix = "static_op_";  // Of PD_BUILD_STATIC_OP.
  if (op.rfind(prefix, 0) == 0) op.erase(0, prefix.size());
  const char* const suffixes[] = {"", "_grad", "_double_grad"};
  return op + suffixes[order];
}

// The words that `RegisteredKernel.signature` reads. They end with a null.
const char* const* Describe(const Registration& op) {
  auto* words = new std::vector<const char*>;
  const auto add = [&](const std::string& word) {
    words->push_back(strdup(word.c_str()));
  };
  for (const auto& name : op.inputs) add("input " + name);
  for (const auto& name : op.outputs) add("output " + name);
  for (const auto& text : op.attributes) add("attribute " + text);
  for (const auto& [input, output] : op.in_place) {
    add("overwritten " + input);
    add("overwriting " + output);
  }
  words->push_back(nullptr);
  return words->data();
}

void CallErased(AnyFunction op, void** arguments) {
  CallKernel(*reinterpret_cast<const Registration*>(op), arguments);
}

}  // namespace
}  // namespace opkit::custom

// The runtime calls this once the library's statics have all been made.
extern "C" void opkit_register() {
  using namespace opkit::custom;
  for (Registration& op : Registrations()) {
    if (!op.kernel) continue;
    opkit::AddKernel(
        op.entry.c_str(),
        opkit_device()->backend(),
        phi::DataType::ALL_DTYPE,
        {reinterpret_cast<opkit::AnyFunction>(&op), CallErased, Describe(op)});
    // Paddle infers a custom op's outputs only as it builds a static graph.
    opkit::AddInference(op.entry, [&op](void** arguments, auto config) {
      if (!config.is_runtime) Infer(op, arguments);
    });
  }
}

namespace paddle {

using opkit::custom::Registrations;

// `index_` is the place of its registration among all of this library's.
OpMetaInfoBuilder::OpMetaInfoBuilder(std::string&& name, size_t order)
    : info_ptr_(nullptr), index_(Registrations().size()) {
  Registrations().push_back({opkit::custom::EntryName(name, order), order});
}

#define OPKIT_SETTER(method, field, ...)                            \
  OpMetaInfoBuilder& OpMetaInfoBuilder::method(__VA_ARGS__ value) { \
    Registrations()[index_].field = value;                          \
    return *this;                                                   \
  }

OPKIT_SETTER(Inputs, inputs, std::vector<std::string>&&)
OPKIT_SETTER(Outputs, outputs, std::vector<std::string>&&)
OPKIT_SETTER(Attrs, attributes, std::vector<std::string>&&)
OPKIT_SETTER(SetInplaceMap,
             in_place,
             std::unordered_map<std::string, std::string>&&)
OPKIT_SETTER(SetKernelFn, kernel, KernelFunc)
OPKIT_SETTER(SetInferShapeFn, infer_shape, InferShapeFunc)
OPKIT_SETTER(SetInferDtypeFn, infer_dtype, InferDtypeFunc)

OpMetaInfoBuilder& OpMetaInfoBuilder::SetInferSpmdFn(InferSpmdFunc) {
  return *this;
}

}  // namespace paddle
