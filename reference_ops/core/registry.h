#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reference_ops/core/node.h"

namespace assay {

using Kernel = std::function<void(Node&)>;

struct Traits;

// Kernels by operator and version. Outside the default domain an operator's name includes its domain:
// "ai.onnx.ml.Scaler", "com.example.MyOp".
class Registry {
 public:
  struct Entry {
    std::string op;
    int since;  // it serves this version and later ones, up to the next entry's
    Kernel kernel;
    std::string family;
  };

  // Holds every Family that is linked in.
  static const Registry& built_in();

  // Replaces a kernel of the same operator and version.
  void add(std::string op, int since, Kernel kernel);
  // What holds of these operators in every version: see traits.h.
  void declare(std::initializer_list<std::string_view> ops, const Traits& traits);
  // Null where there is none.
  const Entry* find(std::string_view op, int version) const;
  // Sorted by operator, then version.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  friend class Family;
  static Registry& shared();

  std::vector<Entry> entries_;
  std::string current_family_;
};

// A family's file defines one of these, and thereby adds its kernels to the built-in registry.
class Family {
 public:
  Family(std::string_view name, void (*add_kernels)(Registry&));
};

}  // namespace assay
