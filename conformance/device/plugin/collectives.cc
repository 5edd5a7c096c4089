// Collectives between processes on one machine. A message is a file in a folder that the first rank makes.
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "hostdev.h"

struct C_CCLComm_st {
  std::string folder;
  size_t size, rank;
  std::map<size_t, size_t> sent, received;  // how many messages, by peer
};

static const size_t ID_SIZE = 256;
static size_t reductions;
extern "C" size_t hostdev_reductions() { return reductions; }

static size_t bytes(size_t count, C_DataType type) {
  static const std::map<C_DataType, size_t> widths = {
      {BOOL, 1},     {UINT8, 1}, {INT8, 1},    {INT16, 2}, {FLOAT16, 2},
      {BFLOAT16, 2}, {INT32, 4}, {FLOAT32, 4}, {INT64, 8}, {FLOAT64, 8}};
  return count * widths.at(type);
}

static std::string message(C_CCLComm comm, size_t from, size_t to, size_t number) {
  return comm->folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number);
}

static C_Status send(void* data, size_t count, C_DataType type, size_t peer, C_CCLComm comm, C_Stream) {
  std::string path = message(comm, comm->rank, peer, comm->sent[peer]++);
  std::ofstream(path + ".part", std::ios::binary).write(static_cast<char*>(data), bytes(count, type));
  return rename((path + ".part").c_str(), path.c_str()) ? C_FAILED : C_SUCCESS;
}

static C_Status receive(void* data, size_t count, C_DataType type, size_t peer, C_CCLComm comm, C_Stream) {
  std::string path = message(comm, peer, comm->rank, comm->received[peer]++);
  for (int milliseconds = 0; access(path.c_str(), R_OK); milliseconds++) {
    if (milliseconds > 120000) return C_FAILED;
    usleep(1000);
  }
  if (std::filesystem::file_size(path) != bytes(count, type)) return C_FAILED;  // the ranks are out of step
  std::ifstream(path, std::ios::binary).read(static_cast<char*>(data), bytes(count, type));
  return unlink(path.c_str()) ? C_FAILED : C_SUCCESS;
}

static C_Status broadcast(void* data, size_t count, C_DataType type, size_t root, C_CCLComm comm, C_Stream) {
  if (comm->rank != root) return receive(data, count, type, root, comm, nullptr);
  for (size_t peer = 0; peer < comm->size; peer++)
    if (peer != root && send(data, count, type, peer, comm, nullptr)) return C_FAILED;
  return C_SUCCESS;
}

static C_Status gather(void* own, void* all, size_t count, C_DataType type, C_CCLComm comm, C_Stream) {
  size_t size = bytes(count, type);
  memmove(static_cast<char*>(all) + comm->rank * size, own, size);
  for (size_t root = 0; root < comm->size; root++)
    if (broadcast(static_cast<char*>(all) + root * size, count, type, root, comm, nullptr)) return C_FAILED;
  return C_SUCCESS;
}

template <class T>
static C_Status add_parts(const void* parts, void* total, size_t count, size_t ranks) {
  for (size_t i = 0; i < count; i++) {
    T sum = 0;
    for (size_t rank = 0; rank < ranks; rank++) sum += static_cast<const T*>(parts)[rank * count + i];
    static_cast<T*>(total)[i] = sum;
  }
  return C_SUCCESS;
}

static C_Status reduce(void* own, void* total, size_t count, C_DataType type, C_CCLReduceOp op,
                       C_CCLComm comm, C_Stream) {
  reductions++;
  std::vector<char> parts(comm->size * bytes(count, type));
  if (op != SUM || gather(own, parts.data(), count, type, comm, nullptr)) return C_FAILED;
  switch (type) {
    case FLOAT32: return add_parts<float>(parts.data(), total, count, comm->size);
    case FLOAT64: return add_parts<double>(parts.data(), total, count, comm->size);
    case INT32: return add_parts<int32_t>(parts.data(), total, count, comm->size);
    case INT64: return add_parts<int64_t>(parts.data(), total, count, comm->size);
    default: return C_FAILED;
  }
}

void register_collectives(C_DeviceInterface& d) {
  d.xccl_get_unique_id_size = [](size_t* size) { *size = ID_SIZE; return C_SUCCESS; };
  d.xccl_get_unique_id = [](C_CCLRootId* id) {
    char* folder = static_cast<char*>(id->data);
    snprintf(folder, ID_SIZE, "%s/hostdev-XXXXXX", std::filesystem::temp_directory_path().c_str());
    return mkdtemp(folder) ? C_SUCCESS : C_FAILED;
  };
  d.xccl_comm_init_rank = [](size_t size, C_CCLRootId* id, size_t rank, C_CCLComm* comm) {
    *comm = new C_CCLComm_st{static_cast<char*>(id->data), size, rank};
    return C_SUCCESS;
  };
  d.xccl_destroy_comm = [](C_CCLComm comm) { delete comm; return C_SUCCESS; };
  d.xccl_group_start = d.xccl_group_end = [] { return C_SUCCESS; };
  d.xccl_send = send;
  d.xccl_recv = receive;
  d.xccl_broadcast = broadcast;
  d.xccl_all_gather = gather;
  d.xccl_all_reduce = reduce;
}
