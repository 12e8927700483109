// Logs what each ATen call of a test is given, for judging what the test
// covers. Built against torch alone, whose dispatcher has a hook for this.
// Each line is a function and one fact, which opkit/compat/checklist.py knows.
#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>

#include <cmath>
#include <fstream>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

constexpr int64_t kMostValuesRead = 1 << 22;

std::ofstream log_file;
std::set<std::string> logged;
std::mutex mutex;

// The calls that one call makes in turn are torch's, and not the test's.
thread_local int depth = 0;

struct Call : at::ObserverContext {
  bool is_factory = false;
};

void Log(const at::RecordFunction& function, const std::string& fact) {
  const std::string line = function.name() + (' ' + fact);
  const std::lock_guard<std::mutex> lock(mutex);
  if (logged.insert(line).second) log_file << line << std::endl;
}

void LogValues(const at::RecordFunction& function,
               const double* values,
               int64_t count) {
  std::set<const char*> kinds;
  for (const double value : at::ArrayRef<double>(values, count)) {
    if (!std::isfinite(value)) {
      kinds.insert("nonfinite");
    } else if (value == 0) {
      kinds.insert("zero");
      if (std::signbit(value)) kinds.insert("negative_zero");
    } else {
      kinds.insert(value > 0 ? "positive" : "negative");
      if (std::abs(std::log10(std::abs(value))) > 30) kinds.insert("extreme");
    }
  }
  for (const char* kind : kinds) Log(function, kind);
}

// Gives whether its values can be read.
bool LogLayout(const at::RecordFunction& function, const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.is_nested()) return false;
  const int64_t numel = tensor.numel();
  Log(function, c10::toString(tensor.scalar_type()));
  if (!tensor.dim()) Log(function, "scalar");
  if (!numel) Log(function, "empty");
  if (tensor.dim() && numel == 1) Log(function, "ones");
  if (tensor.dim() && numel && numel <= 64) Log(function, "small");
  if (numel >= 10000) Log(function, "large");
  if (tensor.layout() != at::kStrided) return false;
  if (!tensor.is_contiguous()) Log(function, "strided");
  return tensor.is_cpu() && numel <= kMostValuesRead &&
         (tensor.is_floating_point() ||
          at::isIntegralType(tensor.scalar_type(), /*includeBool=*/true));
}

// The argument called self or input, or else the first that holds tensors.
std::vector<at::Tensor> Subjects(const at::RecordFunction& function,
                                 const c10::FunctionSchema& schema) {
  std::vector<at::Tensor> subjects;
  for (size_t i = 0; i < function.inputs().size(); ++i) {
    const c10::Argument& argument = schema.arguments().at(i);
    const c10::IValue& input = function.inputs()[i];
    const bool leads = argument.name() == "self" || argument.name() == "input";
    if (argument.is_out() || !(leads || subjects.empty())) continue;
    if (input.isTensor()) subjects = {input.toTensor()};
    if (input.isTensorList()) subjects = input.toTensorVector();
  }
  return subjects;
}

// A factory is judged by what it is asked for, and by what it makes.
void LogRequest(const at::RecordFunction& function,
                const c10::FunctionSchema& schema) {
  for (size_t i = 0; i < function.inputs().size(); ++i) {
    const c10::Argument& argument = schema.arguments().at(i);
    const c10::IValue& input = function.inputs()[i];
    if (argument.name() == "dtype" && input.isInt()) {
      Log(function, c10::toString(input.toScalarType()));
    } else if (argument.type()->kind() == c10::TypeKind::NumberType &&
               (input.isDouble() || input.isInt())) {
      const double value = input.toScalar().toDouble();
      LogValues(function, &value, 1);
    }
  }
}

std::unique_ptr<at::ObserverContext> Enter(const at::RecordFunction& function) {
  auto call = std::make_unique<Call>();
  if (depth++) return call;
  const auto schema = function.operator_schema();
  if (!schema) return call;
  const std::vector<at::Tensor> subjects = Subjects(function, *schema);
  for (const at::Tensor& subject : subjects) {
    if (!LogLayout(function, subject)) continue;
    const at::Tensor doubles = subject.to(at::kDouble).contiguous();
    LogValues(function, doubles.const_data_ptr<double>(), doubles.numel());
  }
  call->is_factory = subjects.empty();
  if (call->is_factory) LogRequest(function, *schema);
  return call;
}

void Leave(const at::RecordFunction& function, at::ObserverContext* context) {
  --depth;
  const Call* call = static_cast<Call*>(context);
  if (!call || !call->is_factory) return;
  for (const c10::IValue& output : function.outputs()) {
    if (output.isTensor()) LogLayout(function, output.toTensor());
  }
}

}  // namespace

extern "C" void opkit_observe(const char* path) {
  log_file.open(path, std::ios::app);
  at::addGlobalCallback(at::RecordFunctionCallback(Enter, Leave)
                            .needsInputs(true)
                            .needsOutputs(true)
                            .scopes({at::RecordScope::FUNCTION}));
}
