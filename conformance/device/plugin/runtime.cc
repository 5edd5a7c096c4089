// Memory, copies and streams. All work has finished when a call returns.
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "hostdev.h"

enum Direction { TO_DEVICE, TO_HOST, BETWEEN_DEVICES };
static size_t copies[3];

// Copies to the host are exact. Those to the device are too many: arguments that a GPU kernel reads from
// the host move here.
extern "C" size_t hostdev_copies(int direction) { return copies[direction]; }

static const pid_t owner = getpid();  // like CUDA, the device does not survive a fork
static thread_local int current = 0;

template <class... Arguments>
static C_Status succeed(Arguments...) { return C_SUCCESS; }

template <class Handle>
static C_Status create(C_Device, Handle* out) {
  *out = reinterpret_cast<Handle>(copies);  // any address but null
  return C_SUCCESS;
}

template <Direction direction>
static C_Status copy(C_Device, void* to, const void* from, size_t size) {
  if (getpid() != owner) return C_FAILED;
  copies[direction]++;
  memmove(to, from, size);
  return C_SUCCESS;
}

template <Direction direction>
static C_Status queue_copy(C_Device device, C_Stream, void* to, const void* from, size_t size) {
  return copy<direction>(device, to, from, size);
}

static C_Status allocate(C_Device, void** out, size_t size) {
  return posix_memalign(out, 256, size) ? C_FAILED : C_SUCCESS;
}

static C_Status release(C_Device, void* memory, size_t) {
  free(memory);
  return C_SUCCESS;
}

static C_Status supported(C_Device, bool* out) {
  *out = true;
  return C_SUCCESS;
}

void InitPlugin(CustomRuntimeParams* params) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  params->device_type = const_cast<char*>("hostdev");  // not "npu", for which Paddle treats `multiply` specially
  params->sub_device_type = const_cast<char*>("host");
  register_kernels();
  C_DeviceInterface& d = *params->interface;
  register_collectives(d);
  d.initialize = d.finalize = succeed;
  d.init_device = d.deinit_device = d.synchronize_device = succeed;
  d.set_device = [](C_Device device) { current = device->id; return C_SUCCESS; };
  d.get_device = [](C_Device device) { device->id = current; return C_SUCCESS; };
  d.create_stream = create;
  d.create_event = create;
  d.destroy_stream = d.query_stream = d.synchronize_stream = succeed;
  d.destroy_event = d.query_event = d.synchronize_event = succeed;
  d.record_event = d.stream_wait_event = succeed;
  d.device_memory_allocate = d.host_memory_allocate = d.unified_memory_allocate = allocate;
  d.device_memory_deallocate = d.host_memory_deallocate = d.unified_memory_deallocate = release;
  d.device_memory_set = [](C_Device, void* memory, unsigned char value, size_t size) {
    memset(memory, value, size);
    return C_SUCCESS;
  };
  d.memory_copy_h2d = copy<TO_DEVICE>;
  d.memory_copy_d2h = copy<TO_HOST>;
  d.memory_copy_d2d = copy<BETWEEN_DEVICES>;
  d.async_memory_copy_h2d = queue_copy<TO_DEVICE>;
  d.async_memory_copy_d2h = queue_copy<TO_HOST>;
  d.async_memory_copy_d2d = queue_copy<BETWEEN_DEVICES>;
  d.memory_copy_p2p = [](C_Device device, C_Device, void* to, const void* from, size_t size) {
    return copy<BETWEEN_DEVICES>(device, to, from, size);
  };
  d.get_device_count = [](size_t* count) { *count = 2; return C_SUCCESS; };
  d.get_device_list = [](size_t* ids) { ids[0] = 0, ids[1] = 1; return C_SUCCESS; };
  d.device_memory_stats = [](C_Device, size_t* total, size_t* spare) {
    *total = *spare = 4ul << 30;
    return C_SUCCESS;
  };
  d.device_min_chunk_size = [](C_Device, size_t* size) { *size = 256; return C_SUCCESS; };
  d.is_float16_supported = d.is_bfloat16_supported = supported;
}
