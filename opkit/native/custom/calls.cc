// Calling a custom op's functions as Paddle's custom-op layer does.
#include <algorithm>
#include <optional>

#include "paddle/common/flags.h"
#include "paddle/phi/api/include/operants_manager.h"
#include "paddle/phi/api/include/tensor_operants.h"
#include "registration.h"

COMMON_DECLARE_string(tensor_operants_mode);

namespace opkit::custom {
namespace {

using paddle::Tensor;
using Shape = std::vector<int64_t>;

bool IsList(const std::string& name) {
  return name.find(paddle::kTensorVectorSuffix) != std::string::npos;
}

template <typename T>
const T& Next(void*** arguments) {
  return *static_cast<const T*>(*(*arguments)++);
}

// Takes a list of pointers for each of these names.
template <typename Pointer>
std::vector<std::vector<Pointer>> NextLists(
    const std::vector<std::string>& names, void*** arguments) {
  std::vector<std::vector<Pointer>> lists;
  while (lists.size() < names.size()) {
    lists.push_back(Next<std::vector<Pointer>>(arguments));
  }
  return lists;
}

std::vector<paddle::any> NextAttributes(const Registration& op,
                                        void*** arguments) {
  std::vector<paddle::any> values;
  for (const std::string& text : op.attributes) {
    const std::string type = paddle::ParseAttrStr(text)[1];
#define OPKIT_ATTRIBUTE(T) \
  if (type == #T) values.emplace_back(Next<T>(arguments))
    OPKIT_ATTRIBUTE(bool);
    OPKIT_ATTRIBUTE(int);
    OPKIT_ATTRIBUTE(int64_t);
    OPKIT_ATTRIBUTE(float);
    OPKIT_ATTRIBUTE(double);
    OPKIT_ATTRIBUTE(std::string);
    OPKIT_ATTRIBUTE(std::vector<int>);
    OPKIT_ATTRIBUTE(std::vector<int64_t>);
    OPKIT_ATTRIBUTE(std::vector<float>);
    OPKIT_ATTRIBUTE(std::vector<std::string>);
#undef OPKIT_ATTRIBUTE
  }
  return values;
}

std::optional<size_t> InputNamed(const Registration& op,
                                 const std::string& name) {
  const auto found = std::find(op.inputs.begin(), op.inputs.end(), name);
  if (found == op.inputs.end()) return std::nullopt;
  return found - op.inputs.begin();
}

// The input that an output is written over, if there is one.
std::optional<size_t> InputUnder(const Registration& op, size_t output) {
  for (const auto& [input, name] : op.in_place) {
    if (name == op.outputs[output]) return InputNamed(op, input);
  }
  return std::nullopt;
}

// While this exists, `x + y` on tensors runs a kernel and adds to no graph.
class PlainOperators {
 public:
  PlainOperators() : mode_(std::exchange(FLAGS_tensor_operants_mode, "phi")) {
    auto& operants = paddle::OperantsManager::Instance().phi_operants;
    if (!operants) operants.reset(NewOperants());
  }
  ~PlainOperators() { FLAGS_tensor_operants_mode = mode_; }

 private:
  static paddle::operants::TensorOperantsBase* NewOperants() {
    return new paddle::operants::PhiTensorOperants;
  }

  const std::string mode_;
};

// An absent input is one tensor that is not defined.
std::vector<Tensor> AsTensors(const Inputs& given) {
  std::vector<Tensor> tensors;
  for (const phi::DenseTensor* each : given) {
    tensors.push_back(each ? Tensor(std::make_shared<phi::DenseTensor>(*each))
                           : Tensor());
  }
  if (tensors.empty()) tensors.emplace_back();
  return tensors;
}

// The input that Paddle takes an output to be like, if no function says.
std::optional<size_t> DefaultSource(const Registration& op, size_t output) {
  if (op.order > 0) {
    const std::string& name = op.outputs[output];
    const size_t suffix = name.rfind(paddle::kGradTensorSuffix);
    if (const auto input = InputNamed(op, name.substr(0, suffix))) return input;
  }
  if (op.inputs.size() == 1 && op.outputs.size() == 1) return 0;
  return std::nullopt;
}

template <typename T>
const T& ResultAt(const std::vector<T>& results,
                  size_t index,
                  const char* function) {
  if (index < results.size()) return results[index];
  throw std::runtime_error(
      std::string("The function given to ") + function + " returns " +
      std::to_string(results.size()) +
      " items. It needs one for each output that is not in place.");
}

}  // namespace

void CallKernel(const Registration& op, void** arguments) {
  context = &Next<phi::DeviceContext>(&arguments);
  const auto inputs = NextLists<const phi::DenseTensor*>(op.inputs, &arguments);
  paddle::CustomOpKernelContext call;
  call.EmplaceBackAttrs(NextAttributes(op, &arguments));
  const auto outputs = NextLists<phi::DenseTensor*>(op.outputs, &arguments);

  for (const Inputs& given : inputs) call.EmplaceBackInputs(AsTensors(given));
  for (size_t i = 0; i < outputs.size(); ++i) {
    size_t count = IsList(op.outputs[i]) ? outputs[i].size() : 1;
    if (const auto input = InputUnder(op, i)) count = inputs[*input].size();
    const phi::DenseTensor blank;
    call.EmplaceBackOutputs(AsTensors(Inputs(count, &blank)));
  }

  call.UpdatePlainOutputs(op.inputs, op.outputs, op.in_place);
  {
    const PlainOperators plain;
    op.kernel(&call);
  }
  call.AssignInplaceOutputs();

  for (size_t i = 0; i < outputs.size(); ++i) {
    const size_t first = call.OutputRangeAt(i).first;
    for (size_t item = 0; item < outputs[i].size(); ++item) {
      const Tensor& made = *call.MutableOutputAt(first + item);
      if (!outputs[i][item] || !made.defined()) continue;
      *outputs[i][item] = static_cast<phi::DenseTensor&>(*made.impl());
    }
  }
}

void Infer(const Registration& op, void** arguments) {
  const auto inputs = NextLists<const phi::MetaTensor*>(op.inputs, &arguments);
  const std::vector<paddle::any> attributes = NextAttributes(op, &arguments);
  const auto outputs = NextLists<phi::MetaTensor*>(op.outputs, &arguments);

  std::vector<Shape> shapes;
  std::vector<phi::DataType> dtypes;
  std::vector<std::vector<Shape>> list_shapes;
  std::vector<std::vector<phi::DataType>> list_dtypes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_list = IsList(op.inputs[i]);
    auto& own_shapes = is_list ? list_shapes.emplace_back() : shapes;
    auto& own_dtypes = is_list ? list_dtypes.emplace_back() : dtypes;
    for (const phi::MetaTensor* input : inputs[i]) {
      own_shapes.push_back(common::vectorize(input->dims()));
      own_dtypes.push_back(input->dtype());
    }
    if (!is_list && inputs[i].empty()) {
      shapes.emplace_back();
      dtypes.push_back(phi::DataType::UNDEFINED);
    }
  }
  std::vector<Shape> said_shapes;
  std::vector<phi::DataType> said_dtypes;
  if (op.infer_shape) {
    said_shapes = op.infer_shape(shapes, list_shapes, attributes);
  }
  if (op.infer_dtype) {
    said_dtypes = op.infer_dtype(dtypes, list_dtypes, attributes);
  }

  size_t said = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<size_t> under = InputUnder(op, i);
    const std::optional<size_t> like = under ? under : DefaultSource(op, i);
    // run/worker/abi.py reads these.
    if (!like && !op.infer_shape) {
      throw std::runtime_error("(NotInferred) SetInferShapeFn");
    }
    if (!like && !op.infer_dtype && op.order == 0) {
      throw std::runtime_error("(NotInferred) SetInferDtypeFn");
    }
    const bool is_said = !under && !IsList(op.outputs[i]);
    for (size_t item = 0; item < outputs[i].size(); ++item) {
      phi::MetaTensor* output = outputs[i][item];
      if (!output) continue;
      if (like && item < inputs[*like].size()) {
        output->set_dims(inputs[*like][item]->dims());
        output->set_dtype(inputs[*like][item]->dtype());
      }
      if (is_said && op.infer_shape) {
        output->set_dims(
            common::make_ddim(ResultAt(said_shapes, said, "SetInferShapeFn")));
      }
      if (is_said && op.infer_dtype) {
        output->set_dtype(ResultAt(said_dtypes, said, "SetInferDtypeFn"));
      }
    }
    if (is_said) ++said;
  }
}

}  // namespace opkit::custom
