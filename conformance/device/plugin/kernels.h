// What the files that register kernels have in common.
#pragma once
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/device_context.h"
#include "paddle/phi/core/kernel_factory.h"

using phi::Backend, phi::DataType, phi::DenseTensor, phi::DeviceContext;
using In = const DenseTensor&;
using MaybeIn = const paddle::optional<DenseTensor>&;
using Out = DenseTensor*;

inline phi::KernelKeyMap& kernels_named(const std::string& name) {
  return phi::KernelFactory::Instance().kernels()[name];
}

inline phi::KernelKey key_for(Backend backend, DataType dtype) {
  return phi::KernelKey(backend, phi::DataLayout::ALL_LAYOUT, dtype);
}

// Eager mode calls a kernel by its signature. This is the other entry point, which graphs use.
inline void not_in_graphs(phi::KernelContext*) { throw std::logic_error("this kernel runs only eagerly"); }

void add_half_kernels();
