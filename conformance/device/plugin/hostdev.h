// A Paddle plug-in with two devices, whose memory is host memory and whose kernels are the CPU's.
#pragma once
#include "paddle/phi/backends/device_ext.h"

void register_kernels();
void register_collectives(C_DeviceInterface& device);
