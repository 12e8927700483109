#include "invoke.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <deque>

#include "arguments.h"
#include "throw_site.h"

namespace opkit {
namespace {

struct Registered {
  std::string name;
  std::string backend;
  phi::DataType dtype;
  Kernel kernel;
};

struct Library {
  std::vector<Registered> kernels;
  std::vector<std::pair<std::string, Inference>> infer_metas;
  Device* device;
  const void* address;
};

// The last one is the library that is being loaded.
std::deque<Library> libraries;

std::string ExplainLoadError(const std::string& error) {
  const std::string marker = "undefined symbol: ";
  const size_t at = error.find(marker);
  if (at == std::string::npos) return error;
  const std::string symbol = error.substr(at + marker.size());
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), free);
  return marker + (name ? name.get() : symbol);
}

// A fixed dtype, or that of an input; `complex(x)` in YAML widens the latter.
phi::DataType ReadKernelDtype(Reader* in, const Inputs& inputs) {
  const std::string how = in->Word();
  const int64_t number = in->Integer();
  if (how == "dtype") return phi::DataType(number);
  const phi::DenseTensor* input = inputs.at(number);
  const phi::DataType dtype = input ? input->dtype() : phi::DataType::UNDEFINED;
  if (how == "complex" && dtype == phi::DataType::FLOAT32) {
    return phi::DataType::COMPLEX64;
  }
  if (how == "complex" && dtype == phi::DataType::FLOAT64) {
    return phi::DataType::COMPLEX128;
  }
  return dtype;
}

}  // namespace

bool AddKernel(const char* name,
               const char* backend,
               phi::DataType dtype,
               Kernel kernel) {
  libraries.back().kernels.push_back({name, backend, dtype, kernel});
  return true;
}

bool AddInferMeta(const char* entry, InferMeta function) {
  AddInference(entry, function);
  return true;
}

void AddInference(const std::string& entry, Inference function) {
  libraries.back().infer_metas.emplace_back(entry, function);
}

int Load(const char* path) {
  libraries.emplace_back();
  // Never RTLD_GLOBAL: Paddle's libraries would then shadow torch's c10, and a
  // kernel named like a built-in would be replaced by the wheel's.
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    libraries.pop_back();
    throw std::runtime_error(ExplainLoadError(dlerror()));
  }
  libraries.back().device =
      reinterpret_cast<Device* (*)()>(dlsym(handle, "opkit_device"))();
  const link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, &map);
  libraries.back().address = map->l_ld;
  // Only the library of a custom op has this.
  if (void* late = dlsym(handle, "opkit_register")) {
    reinterpret_cast<void (*)()>(late)();
  }
  return static_cast<int>(libraries.size()) - 1;
}

Device& DeviceOf(int library) { return *libraries.at(library).device; }

std::vector<std::pair<phi::DataType, Kernel>> KernelsNamed(
    int library, const std::string& name) {
  std::vector<std::pair<phi::DataType, Kernel>> found;
  for (const Registered& entry : libraries.at(library).kernels) {
    if (entry.name == name && entry.backend == DeviceOf(library).backend()) {
      found.emplace_back(entry.dtype, entry.kernel);
    }
  }
  return found;
}

const void* AddressIn(int library) { return libraries.at(library).address; }

std::string ListKernels(int library) {
  std::string lines;
  for (const Registered& entry : libraries.at(library).kernels) {
    lines += entry.name + '\t' + entry.backend + '\t' +
             std::to_string(static_cast<int>(entry.dtype));
    for (auto* type = entry.kernel.parameters; *type; ++type) {
      lines += std::string("\t") + *type;
    }
    lines += '\n';
  }
  return lines;
}

void RunInferMeta(const char* message,
                  const Inputs& inputs,
                  const Outputs& outputs,
                  bool is_runtime) {
  std::deque<phi::MetaTensor> metas;
  std::vector<const phi::MetaTensor*> meta_inputs;
  std::vector<phi::MetaTensor*> meta_outputs;
  for (const phi::DenseTensor* input : inputs) {
    meta_inputs.push_back(input ? &metas.emplace_back(*input) : nullptr);
  }
  for (phi::DenseTensor* output : outputs) {
    meta_outputs.push_back(output ? &metas.emplace_back(output) : nullptr);
  }
  Reader in(message);
  const Library& library = libraries.at(in.Integer());
  const std::string entry = in.Word();
  for (const auto& [name, function] : library.infer_metas) {
    if (name != entry) continue;
    Arguments<phi::MetaTensor> arguments(meta_inputs, meta_outputs);
    void** pointers = arguments.Read(&in);
    const Inference& infer_meta = function;
    return NotingThrowSite(
        [&] { infer_meta(pointers, phi::MetaConfig(is_runtime, false)); });
  }
  throw std::logic_error("opkit bound no InferMeta function to " + entry);
}

void RunKernel(const char* message,
               const Inputs& inputs,
               const Outputs& outputs,
               const phi::DeviceContext& context,
               int times) {
  Reader in(message);
  const int library = in.Integer();
  const std::string name = in.Word();
  const phi::DataType dtype = ReadKernelDtype(&in, inputs);
  for (const auto& [takes, kernel] : KernelsNamed(library, name)) {
    if (takes != dtype && takes != phi::DataType::ALL_DTYPE) continue;
    Arguments<phi::DenseTensor> arguments(inputs, outputs);
    arguments.Borrow(&context);
    void** pointers = arguments.Read(&in);
    const Kernel& chosen = kernel;
    return NotingThrowSite([&] {
      while (times-- > 0) chosen.call(chosen.function, pointers);
    });
  }
  PADDLE_THROW(common::errors::NotFound(
      "The kernel %s is not registered for %s. Register it, or let "
      "`kernel.data_type` in op.yaml name the argument that decides the dtype.",
      name,
      phi::DataTypeToString(dtype)));
}

}  // namespace opkit
