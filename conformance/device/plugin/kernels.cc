// The device's kernels: the CPU's own, and two fused ones that only accelerators have.
// CPU kernels run with the device's context. That type pun works on Paddle 3.3.1, which the tests pin.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>

#include "kernels.h"

using Text = const std::string&;

static std::map<std::string, size_t> calls;
// How often a fused kernel has run.
extern "C" size_t hostdev_calls(const char* name) { return calls[name]; }

// With the CPU's kernels as its own, writes reach views as they do on a GPU, and only real transfers count.
static void lend_cpu_kernels() {
  for (auto& [name, kernels] : phi::KernelFactory::Instance().kernels()) {
    for (auto [key, kernel] : phi::KernelKeyMap(kernels)) {
      if (key.backend() != Backend::CPU || key.layout() != phi::DataLayout::ALL_LAYOUT) continue;
      for (auto& argument : kernel.mutable_args_def()->input_defs())
        if (argument.backend == Backend::CPU) argument.SetBackend(Backend::CUSTOM);
      for (auto& argument : kernel.mutable_args_def()->output_defs())
        if (argument.backend == Backend::CPU) argument.SetBackend(Backend::CUSTOM);
      kernels.emplace(key_for(Backend::CUSTOM, key.dtype()), kernel);
    }
  }
}

static float* zeroed(const DeviceContext& context, Out tensor, const phi::DDim& shape) {
  tensor->Resize(shape);
  float* data = static_cast<float*>(context.Alloc(tensor, DataType::FLOAT32));
  std::fill_n(data, tensor->numel(), 0.0f);
  return data;
}

// Attention, with the conventions of FlashAttention: [batch, time, head, width], grouped heads, a causal mask
// that is aligned with the last key, and a mask of [batch, 1 or heads, queries, keys] that has no gradient.
struct Attention {
  In q, k, v;
  MaybeIn mask;
  bool causal;
  float dropout;
  int64_t seed;
  int64_t batch = q.dims()[0], queries = q.dims()[1], heads = q.dims()[2], width = q.dims()[3];
  int64_t keys = k.dims()[1], key_heads = k.dims()[2];

  float dot(const float* a, const float* b) const { return std::inner_product(a, a + width, b, 0.0f); }

  void add_scaled(float* to, const float* from, float factor) const {
    for (int64_t i = 0; i < width; i++) to[i] += factor * from[i];
  }

  void check() const {
    bool fits = width % 8 == 0 && k.dims() == v.dims() && k.dims()[0] == batch && k.dims()[3] == width;
    if (mask) {
      int64_t mask_heads = mask->dims()[1] == 1 ? 1 : heads;
      fits = fits && !causal && mask->dims() == phi::DDim({batch, mask_heads, queries, keys});
    }
    if (!fits || heads % key_heads) throw std::invalid_argument("flash_attn does not take these operands");
  }

  // Calls visit(offset of the query, offset of each key, weight of each key, its factor after dropout).
  template <class Visit>
  void each_query(Visit visit) const {
    check();
    std::mt19937 draws(seed);
    std::vector<int64_t> at(keys);
    std::vector<float> weight(keys), kept(keys);
    for (int64_t row = 0; row < batch * queries * heads; row++) {
      int64_t b = row / (queries * heads), i = row / heads % queries, h = row % heads;
      for (int64_t j = 0; j < keys; j++) {
        at[j] = ((b * keys + j) * key_heads + h / (heads / key_heads)) * width;
        weight[j] = dot(q.data<float>() + row * width, k.data<float>() + at[j]) / std::sqrt(width);
        if (causal && j > i + keys - queries) weight[j] = -INFINITY;
        if (mask) {
          int64_t mask_heads = mask->dims()[1];
          weight[j] += mask->data<float>()[((b * mask_heads + h % mask_heads) * queries + i) * keys + j];
        }
        kept[j] = std::bernoulli_distribution(1 - dropout)(draws) ? 1 / (1 - dropout) : 0;
      }
      float top = *std::max_element(weight.begin(), weight.end()), total = 0;
      for (float& each : weight) total += each = std::exp(each - top);
      for (float& each : weight) each /= total;
      visit(row * width, at, weight, kept);
    }
  }
};

static void flash_attn(const DeviceContext& context, In q, In k, In v, MaybeIn, MaybeIn mask, float dropout,
                       bool causal, bool, bool is_test, Text, Out out, Out, Out lse, Out seed) {
  calls["flash_attn"]++;
  zeroed(context, lse, {1});
  seed->Resize({2});
  auto* state = static_cast<int64_t*>(context.Alloc(seed, DataType::INT64));
  state[0] = dropout ? (*context.GetGenerator()->GetCPUEngine())() : 0;
  float* result = zeroed(context, out, q.dims());
  Attention a{q, k, v, mask, causal, is_test ? 0 : dropout, state[0]};
  a.each_query([&](int64_t query, auto& at, auto& weight, auto& kept) {
    for (int64_t j = 0; j < a.keys; j++)
      a.add_scaled(result + query, v.data<float>() + at[j], weight[j] * kept[j]);
  });
}

static void flash_attn_grad(const DeviceContext& context, In q, In k, In v, In, In, In seed, MaybeIn mask,
                            In out_grad, float dropout, bool causal, Out q_grad, Out k_grad, Out v_grad) {
  DenseTensor unwanted[3];
  float* dq = zeroed(context, q_grad ? q_grad : &unwanted[0], q.dims());
  float* dk = zeroed(context, k_grad ? k_grad : &unwanted[1], k.dims());
  float* dv = zeroed(context, v_grad ? v_grad : &unwanted[2], v.dims());
  Attention a{q, k, v, mask, causal, dropout, seed.data<int64_t>()[0]};
  std::vector<float> slope(a.keys);
  a.each_query([&](int64_t query, auto& at, auto& weight, auto& kept) {
    const float* incoming = out_grad.data<float>() + query;
    float mean = 0;
    for (int64_t j = 0; j < a.keys; j++) {
      slope[j] = a.dot(incoming, v.data<float>() + at[j]) * kept[j];
      mean += weight[j] * slope[j];
    }
    for (int64_t j = 0; j < a.keys; j++) {
      float score_grad = weight[j] * (slope[j] - mean) / std::sqrt(a.width);
      a.add_scaled(dv + at[j], incoming, weight[j] * kept[j]);
      a.add_scaled(dq + query, k.data<float>() + at[j], score_grad);
      a.add_scaled(dk + at[j], q.data<float>() + query, score_grad);
    }
  });
}

using Shape = const std::vector<int64_t>&;

static int64_t product(Shape shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t(1), std::multiplies<>());
}

static void rms_norm(const DeviceContext& context, In x, MaybeIn scale, Shape shape, double epsilon, Out y,
                     Out inverse) {
  calls["rms_norm"]++;
  int64_t width = product(shape), rows = x.numel() / width;
  float *result = zeroed(context, y, x.dims()), *factors = zeroed(context, inverse, {rows});
  for (int64_t row = 0; row < rows; row++) {
    const float* values = x.data<float>() + row * width;
    factors[row] = 1 / std::sqrt(std::inner_product(values, values + width, values, 0.0) / width + epsilon);
    for (int64_t i = 0; i < width; i++)
      result[row * width + i] = values[i] * factors[row] * (scale ? scale->data<float>()[i] : 1);
  }
}

static void rms_norm_grad(const DeviceContext& context, In x, MaybeIn scale, In inverse, In y_grad,
                          Shape shape, double, Out x_grad, Out scale_grad) {
  DenseTensor unwanted[2];
  int64_t width = product(shape);
  float* dx = zeroed(context, x_grad ? x_grad : &unwanted[0], x.dims());
  float* ds = zeroed(context, scale && scale_grad ? scale_grad : &unwanted[1], common::make_ddim(shape));
  auto weight = [&](int64_t i) { return scale ? scale->data<float>()[i] : 1; };
  for (int64_t row = 0; row < x.numel() / width; row++) {
    const float *values = x.data<float>() + row * width, *incoming = y_grad.data<float>() + row * width;
    float factor = inverse.data<float>()[row], mean = 0;
    for (int64_t i = 0; i < width; i++) mean += incoming[i] * weight(i) * values[i] * factor / width;
    for (int64_t i = 0; i < width; i++) {
      dx[row * width + i] = (incoming[i] * weight(i) - values[i] * factor * mean) * factor;
      ds[i] += incoming[i] * values[i] * factor;
    }
  }
}

template <class... Arguments>
static void add_kernel(Text name, void (*function)(const DeviceContext&, Arguments...)) {
  phi::Kernel kernel(not_in_graphs, (void*)function);
  auto key = key_for(Backend::CUSTOM, DataType::FLOAT32);
  auto& defined = *kernel.mutable_args_def();
  auto define = [&](std::type_index type, bool is_float) {
    if (type == typeid(DenseTensor) || type == typeid(paddle::optional<DenseTensor>))
      defined.AppendInput(key.backend(), key.layout(), key.dtype(), type);
    else if (type == typeid(Out))
      defined.AppendOutput(key.backend(), key.layout(), key.dtype(), type);
    else  // only the 16-bit forms read this, to tell floats from the rest
      defined.AppendAttribute(is_float ? phi::AttributeType::FLOAT64 : phi::AttributeType::INT64);
  };
  (define(typeid(Arguments), std::is_floating_point_v<Arguments>), ...);
  kernels_named(name).emplace(key, kernel);
}

void register_kernels() {
  lend_cpu_kernels();
  if (!getenv("HOSTDEV_UNFUSED")) {  // set for an accelerator that lacks them
    add_kernel("flash_attn", flash_attn);
    add_kernel("flash_attn_grad", flash_attn_grad);
    add_kernel("rms_norm", rms_norm);
    add_kernel("rms_norm_grad", rms_norm_grad);
  }
  add_half_kernels();
}
