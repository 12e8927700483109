// Puts an op's kernels in place of the wheel's, so that Paddle's public API
// runs them in the dynamic graph. There is no undoing it, so only a worker may.
#include <algorithm>

#include "invoke.h"
#include "paddle/phi/core/kernel_factory.h"

namespace opkit {
namespace {

// By phi::AttributeType, as opkit/registry.h spells them.
constexpr const char* kAttributes[] = {"?",
                                       "bool",
                                       "int",
                                       "int64_t",
                                       "float",
                                       "double",
                                       "const std::string&",
                                       "const std::vector<bool>&",
                                       "const std::vector<int>&",
                                       "const std::vector<int64_t>&",
                                       "const std::vector<float>&",
                                       "const std::vector<double>&",
                                       "const std::vector<std::string>&",
                                       "const Scalar&",
                                       "const std::vector<Scalar>&",
                                       "const IntArray&",
                                       "DataType",
                                       "DataLayout",
                                       "Place"};

template <typename... Types>
const char* SpellingOf(std::type_index type) {
  const char* found = "?";
  ((found = type == typeid(Types) ? phi::kOpkitSpelling<Types> : found), ...);
  return found;
}

std::vector<std::string> ParametersOf(const phi::KernelArgsDef& defined) {
  using phi::DenseTensor;
  using List = std::vector<const DenseTensor*>;
  std::vector<std::string> types = {"const Context&"};
  for (const auto& input : defined.input_defs()) {
    types.push_back(
        SpellingOf<const DenseTensor&,
                   const paddle::optional<DenseTensor>&,
                   const List&,
                   const paddle::optional<List>&>(input.type_index));
  }
  for (const auto& attribute : defined.attribute_defs()) {
    types.push_back(kAttributes[static_cast<int>(attribute.type_index)]);
  }
  for (const auto& output : defined.output_defs()) {
    types.push_back(
        SpellingOf<DenseTensor*, std::vector<DenseTensor*>>(output.type_index));
  }
  return types;
}

bool Agree(const phi::Kernel& theirs, const Kernel& ours) {
  std::vector<std::string> types;
  for (auto* type = ours.parameters; *type; ++type) types.push_back(*type);
  return types == ParametersOf(theirs.args_def());
}

}  // namespace
}  // namespace opkit

// Gives false, and changes nothing, unless the wheel has a kernel of this name
// that takes the same parameters.
extern "C" bool opkit_replace(int library, const char* name) {
  phi::KernelKeyMap& kernels = phi::KernelFactory::Instance().kernels()[name];
  const auto ours = opkit::KernelsNamed(library, name);
  const auto model =
      std::find_if(kernels.begin(), kernels.end(), [&](auto& each) {
        return each.first.backend() == phi::Backend::CPU && !ours.empty() &&
               opkit::Agree(each.second, ours[0].second);
      });
  if (model == kernels.end()) return false;
  const phi::KernelArgsDef usual = model->second.args_def();
  // The oneDNN and strided kernels go too, for either would be chosen first.
  phi::KernelKeyMap before;
  before.swap(kernels);
  for (const auto& [dtype, kernel] : ours) {
    const phi::KernelKey key(
        phi::Backend::CPU, phi::DataLayout::ALL_LAYOUT, dtype);
    // The dynamic graph calls the second of these. A static one would call the
    // first.
    phi::Kernel replacement(nullptr, reinterpret_cast<void*>(kernel.function));
    const auto found = before.find(key);
    *replacement.mutable_args_def() =
        found == before.end() ? usual : found->second.args_def();
    kernels[key] = replacement;
  }
  return true;
}
