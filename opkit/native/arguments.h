// Decodes the wire form of opkit/spec/types.py into a function's arguments.
#pragma once

#include <cstring>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "opkit/registry.h"

namespace opkit {

// Reads words that are separated by spaces.
class Reader {
 public:
  explicit Reader(const char* text) : next_(text) {}

  std::string Word() {
    next_ += std::strspn(next_, " ");
    const char* start = next_;
    next_ += std::strcspn(next_, " ");
    return std::string(start, next_);
  }

  int64_t Integer() { return std::stoll(Word()); }

  double Double() {
    const int64_t bits = Integer();
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  std::string Text() {
    const std::string hex = Word();
    std::string text;
    for (size_t i = 1; i < hex.size(); i += 2) {
      text += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    }
    return text;
  }

  phi::Scalar Scalar() {
    const std::string kind = Word();
    if (kind == "b") return Integer() != 0;
    if (kind == "i") return Integer();
    const double real = Double();
    if (kind == "f") return real;
    return phi::dtype::complex<double>(real, Double());
  }

  template <typename T, typename Item>
  std::vector<T> List(Item (Reader::*read)()) {
    std::vector<T> items;
    for (int64_t left = Integer(); left > 0; --left) {
      items.push_back(static_cast<T>((this->*read)()));
    }
    return items;
  }

 private:
  const char* next_;
};

// The pointers that an erased function takes, and the values behind them.
// `Tensor` is phi::DenseTensor for a kernel and phi::MetaTensor for InferMeta.
template <typename Tensor>
class Arguments {
 public:
  // An input that is absent and an output that is not wanted are null.
  Arguments(const std::vector<const Tensor*>& inputs,
            const std::vector<Tensor*>& outputs)
      : inputs_(inputs), outputs_(outputs) {}

  void Borrow(const void* value) {
    pointers_.push_back(const_cast<void*>(value));
  }

  void** Read(Reader* in) {
    for (int64_t left = in->Integer(); left > 0; --left) {
      const std::string type = in->Word();
      if (!ReadTensor(type, in) && !ReadAttribute(type, in)) {
        throw std::logic_error("opkit cannot decode the type " + type);
      }
    }
    return pointers_.data();
  }

 private:
  template <typename T>
  bool Own(T value) {
    owned_.push_back(std::make_shared<T>(std::move(value)));
    pointers_.push_back(owned_.back().get());
    return true;
  }

  template <typename Pointer>
  static std::vector<Pointer> Pick(const std::vector<Pointer>& from,
                                   Reader* in) {
    std::vector<Pointer> picked;
    for (size_t slot : in->List<size_t>(&Reader::Integer)) {
      picked.push_back(from.at(slot));
    }
    return picked;
  }

  // Every tensor argument comes as a list of slots, empty if it is absent.
  bool ReadTensor(const std::string& type, Reader* in) {
    if (type == "out") {
      const std::vector<Tensor*> wanted = Pick(outputs_, in);
      return Own<Tensor*>(wanted.empty() ? nullptr : wanted[0]);
    }
    if (type == "out[]") return Own(Pick(outputs_, in));
    if (type.rfind("Tensor", 0) != 0) return false;
    const std::vector<const Tensor*> tensors = Pick(inputs_, in);
    const bool is_given = !tensors.empty() && tensors[0];
    if (type == "Tensor[]") return Own(tensors);
    if (type == "Tensor[]?") {
      paddle::optional<std::vector<const Tensor*>> list;
      if (is_given) list = tensors;
      return Own(list);
    }
    if (type == "Tensor?" && std::is_same_v<Tensor, phi::DenseTensor>) {
      paddle::optional<Tensor> tensor;
      if (is_given) tensor = *tensors[0];
      return Own(tensor);
    }
    if (!is_given) return Own(Tensor());
    Borrow(tensors[0]);
    return true;
  }

  bool ReadAttribute(const std::string& type, Reader* in) {
    using R = Reader;
    if (type == "bool") return Own<bool>(in->Integer());
    if (type == "int") return Own<int>(in->Integer());
    if (type == "int64_t") return Own(in->Integer());
    if (type == "float") return Own<float>(in->Double());
    if (type == "double") return Own(in->Double());
    if (type == "str") return Own(in->Text());
    if (type == "Scalar") return Own(in->Scalar());
    if (type == "DataType") return Own(phi::DataType(in->Integer()));
    if (type == "DataLayout") return Own(phi::DataLayout(in->Integer()));
    if (type == "Place") return Own<phi::Place>((in->Word(), phi::CPUPlace()));
    if (type == "IntArray") {
      return Own<phi::IntArray>(in->List<int64_t>(&R::Integer));
    }
    if (type == "bool[]") return Own(in->List<bool>(&R::Integer));
    if (type == "int[]") return Own(in->List<int>(&R::Integer));
    if (type == "int64_t[]") return Own(in->List<int64_t>(&R::Integer));
    if (type == "float[]") return Own(in->List<float>(&R::Double));
    if (type == "double[]") return Own(in->List<double>(&R::Double));
    if (type == "str[]") return Own(in->List<std::string>(&R::Text));
    if (type == "Scalar[]") return Own(in->List<phi::Scalar>(&R::Scalar));
    return false;
  }

  const std::vector<const Tensor*>& inputs_;
  const std::vector<Tensor*>& outputs_;
  std::vector<void*> pointers_;
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace opkit
