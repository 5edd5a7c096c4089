// 16-bit kernels, which the CPU mostly lacks. They compute in float32 and round their results.
//
// One function serves all signatures. On 64-bit Linux, pointers and integers are passed in order, and floats
// apart from them, so it takes as many of each as any kernel has, and replaces those that are tensors.
#include <array>
#include <deque>
#include <utility>

#include "kernels.h"

using Word = uintptr_t;
using Words = std::array<Word, 24>;
using Floats = std::array<double, 8>;
template <size_t> using WordAt = Word;
template <size_t> using FloatAt = double;

static std::vector<phi::Kernel> float_kernels;

static bool is_half(DataType dtype) { return dtype == DataType::FLOAT16 || dtype == DataType::BFLOAT16; }

static void cast(const DeviceContext& context, In from, Out to) {
  using Cast = void (*)(const DeviceContext&, In, DataType, Out);
  auto& kernel = kernels_named("cast").at(key_for(Backend::CPU, from.dtype()));
  to->Resize(from.dims());
  kernel.GetVariadicKernelFn<Cast>()(context, from, to->dtype(), to);
}

static DenseTensor float_like(In model) {
  DenseTensor tensor;
  const phi::DenseTensorMeta meta(DataType::FLOAT32, model.dims());
  tensor.set_meta(meta);
  return tensor;
}

static DenseTensor widened(const DeviceContext& context, In given) {
  if (!is_half(given.dtype())) return given;
  DenseTensor wide = float_like(given);
  // A gradient kernel may read only the shape.
  if (given.has_allocation() && given.capacity()) cast(context, given, &wide);
  return wide;
}

template <size_t... w, size_t... f>
static void call(const phi::Kernel& kernel, const DeviceContext& context, const Words& words,
                 const Floats& floats, std::index_sequence<w...>, std::index_sequence<f...>) {
  using Any = void (*)(const DeviceContext&, WordAt<w>..., FloatAt<f>...);
  kernel.GetVariadicKernelFn<Any>()(context, words[w]..., floats[f]...);
}

static void run_in_float(const phi::Kernel& kernel, const DeviceContext& context, Words words, Floats floats) {
  std::deque<DenseTensor> tensors;
  std::deque<paddle::optional<DenseTensor>> optionals;
  std::vector<std::pair<Out, Out>> results;
  Word* word = words.data();
  for (auto& input : kernel.args_def().input_defs()) {
    if (input.type_index == typeid(DenseTensor)) {
      *word = Word(&tensors.emplace_back(widened(context, *Out(*word))));
    } else if (auto& given = *(paddle::optional<DenseTensor>*)*word) {
      *word = Word(&optionals.emplace_back(widened(context, *given)));
    }
    word++;
  }
  for (auto& attribute : kernel.args_def().attribute_defs())
    word += attribute.type_index != phi::AttributeType::FLOAT32 &&
            attribute.type_index != phi::AttributeType::FLOAT64;
  for (size_t left = kernel.args_def().output_defs().size(); left--; word++) {
    if (!*word || !is_half(Out(*word)->dtype())) continue;
    results.emplace_back(&tensors.emplace_back(float_like(*Out(*word))), Out(*word));
    *word = Word(results.back().first);
  }
  call(kernel, context, words, floats, std::make_index_sequence<24>(), std::make_index_sequence<8>());
  for (auto [wide, narrow] : results)
    if (wide->has_allocation()) cast(context, *wide, narrow);
}

template <class W, class F> struct Entries;

// A kernel is a bare function, so each gets an entry point that knows its number.
template <size_t... w, size_t... f>
struct Entries<std::index_sequence<w...>, std::index_sequence<f...>> {
  template <size_t number>
  static void enter(const DeviceContext& context, WordAt<w>... words, FloatAt<f>... floats) {
    run_in_float(float_kernels[number], context, {words...}, {floats...});
  }

  template <size_t... numbers>
  static std::vector<void*> all(std::index_sequence<numbers...>) { return {(void*)enter<numbers>...}; }
};

static bool takes_single_tensors(const phi::KernelArgsDef& arguments) {
  for (auto& input : arguments.input_defs())
    if (input.type_index != typeid(DenseTensor) && input.type_index != typeid(paddle::optional<DenseTensor>))
      return false;
  for (auto& output : arguments.output_defs())
    if (output.type_index != typeid(Out)) return false;
  return arguments.input_defs().size() + arguments.attribute_defs().size() + arguments.output_defs().size() <= 24;
}

void add_half_kernels() {
  auto entries = Entries<std::make_index_sequence<24>, std::make_index_sequence<8>>::all(
      std::make_index_sequence<1200>());
  for (auto& [name, kernels] : phi::KernelFactory::Instance().kernels()) {
    auto found = kernels.find(key_for(Backend::CUSTOM, DataType::FLOAT32));
    if (found == kernels.end() || !takes_single_tensors(found->second.args_def())) continue;
    if (found->second.GetKernelRegisteredType() != phi::KernelRegisteredType::FUNCTION) continue;
    phi::Kernel half(not_in_graphs, entries.at(float_kernels.size()));
    *half.mutable_args_def() = float_kernels.emplace_back(found->second).args_def();
    for (auto dtype : {DataType::FLOAT16, DataType::BFLOAT16}) {
      for (auto& input : half.mutable_args_def()->input_defs()) input.SetDataType(dtype);
      kernels.emplace(key_for(Backend::CUSTOM, dtype), half);
    }
  }
}
