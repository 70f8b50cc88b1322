#include "support/random_call.hpp"

#include "core/builtins.hpp"

namespace monofold::test {
namespace {

using detail::Builtin;

// A quick build has only a few of these.
const std::vector<Op>& operators() {
  static const std::vector<Op> built = [] {
    std::vector<Op> found;
    for (const char* name :
         {"sum", "nansum", "prod", "mean", "var", "vector_norm", "logsumexp", "max", "nanmin",
          "argmin", "argmax_margin", "any", "vecdot", "nanvar", "var_mean"}) {
      try {
        found.emplace_back(name);
      } catch (const ValueError&) {
        continue;
      }
    }
    return found;
  }();
  return built;
}

class Maker {
 public:
  Maker(Random& random, bool may_misalign) : random_(random), may_misalign_(may_misalign) {}

  RandomCall make() {
    (this->*random_.of({&Maker::reduction, &Maker::reduction, &Maker::scanning, &Maker::scanning,
                        &Maker::recurrence, &Maker::normalizing, &Maker::selection,
                        &Maker::segmented, &Maker::segmented, &Maker::product,
                        &Maker::accumulation}))();
    return call_;
  }

 private:
  void reduction() {
    const Dims shape = shape_and_axis();
    Dims others;
    Dims kept;
    const bool keeps_axes = random_.one_in(2);
    for (int axis = 0; axis < shape.size(); ++axis) {
      const bool is_folded = axis == call_.number || (random_.one_in(4) && shape[axis] > 0);
      if (is_folded && axis != call_.number) others.push_back(axis);
      if (!is_folded || keeps_axes) kept.push_back(is_folded ? 1 : shape[axis]);
    }
    add_operators(shape, kept);
    call_.may_stream = true;
    call_.run = [others](const Given& given) {
      Dims axes = others;
      axes.push_back(given.number);
      reduce(given.device, given.ops, given.in, axes, given.out);
    };
  }

  void scanning() {
    const Dims shape = shape_and_axis();
    const ScanOptions options = scan_options();
    add_operators(shape, along_axis(shape, shape[axis()] + (options.include_initial ? 1 : 0)));
    call_.may_stream = true;
    call_.run = [options](const Given& given) {
      scan(given.device, given.ops, given.in, given.number, given.out, options);
    };
  }

  void recurrence() {
    const Dims shape = shape_and_axis();
    const ScanOptions options = scan_options();
    const DType dtype = floating();
    add_input(dtype, random_.one_in(3) ? Dims{} : shape);
    add_input(dtype, shape);
    if (random_.one_in(2)) add_input(dtype, {});
    add_output(dtype, along_axis(shape, shape[axis()] + (options.include_initial ? 1 : 0)));
    call_.may_stream = true;
    call_.run = [options](const Given& given) {
      std::optional<ArrayOrNumber> initial;
      if (given.in.size() > 2) initial = given.in[2];
      linear_recurrence(given.device, given.in[0], given.in[1], given.number, given.out[0], initial,
                        options);
    };
  }

  // It takes the same chunk three times: by itself, from a saved range that follows, and last.
  void accumulation() {
    const Dims shape = shape_and_axis();
    const bool scans = random_.one_in(2) || shape[0] == 0;
    add_operators(shape, scans ? shape : Dims(std::span(shape.begin() + 1, shape.end())));
    call_.number = shape[0];
    call_.may_stream = true;
    call_.run = [scans, exclusive = random_.one_in(3)](const Given& given) {
      Accumulator running(given.ops);
      Accumulator later(given.ops, given.number);
      running.update(given.device, given.in);
      later.update(given.device, given.in);
      running.merge(Accumulator::load(later.save()));
      if (scans) return running.scan(given.device, given.in, given.out, exclusive);
      running.update(given.device, given.in);
      running.result(given.device, given.out);
    };
  }

  void normalizing() {
    const Dims shape = shape_and_axis();
    const DType dtype = floating();
    add_input(random_.one_in(4) ? real() : dtype, shape);
    add_output(dtype, shape);
    call_.run = [takes_log = random_.one_in(2)](const Given& given) {
      takes_log ? log_softmax(given.device, given.in[0], given.number, given.out[0])
                : softmax(given.device, given.in[0], given.number, given.out[0]);
    };
  }

  void selection() {
    const Dims shape = shape_and_axis();
    const int along = axis();
    const DType dtype = real();
    const int64_t k = std::min<int64_t>(shape[along], random_.of({0, 1, 5, 40, 300}));
    add_input(dtype, shape);
    add_output(dtype, along_axis(shape, k));
    add_output(result_index_type(), along_axis(shape, k));
    call_.number = k;
    call_.run = [along, mode = static_cast<TopKMode>(random_.below(2))](const Given& given) {
      top_k(given.device, given.in[0], given.number, along, given.out[0], given.out[1], mode);
    };
  }

  enum class By { offsets, lengths, ids };

  static Segments segments_of(const Given& given, By by) {
    const InputView& places = given.in.back();
    if (by == By::ids) return Segments::from_ids(given.device, places, given.number);
    return by == By::offsets ? Segments::from_offsets(given.device, places)
                             : Segments::from_lengths(given.device, places);
  }

  void segmented() {
    const Ragged rows = ragged(2);
    const By by = random_.of({By::offsets, By::lengths, By::ids});
    const int64_t count = std::ssize(rows.lengths);
    const int64_t size = rows.offsets.back();
    const Dims shape = random_.one_in(2) ? Dims{size} : Dims{size, random_.of({1, 3, 9})};
    ScanOptions options = scan_options();
    options.include_initial &= by != By::ids;
    const int64_t task = random_.below(3);
    if (task == 2) {
      const DType dtype = floating();
      add_input(dtype, shape);
      add_output(dtype, shape);
    } else {
      const int64_t scanned = size + (options.include_initial ? count : 0);
      add_operators(shape, along_axis(shape, task == 0 ? count : scanned));
    }
    add_integers(by == By::ids ? rows.ids : by == By::offsets ? rows.offsets : rows.lengths);
    call_.number = count;
    call_.run = [=](const Given& given) {
      const Segments segments = segments_of(given, by);
      const auto values = std::span(given.in).first(given.in.size() - 1);
      if (task == 0) segment_reduce(given.device, given.ops, values, segments, given.out);
      if (task == 1) segment_scan(given.device, given.ops, values, segments, given.out, options);
      if (task == 2) segment_softmax(given.device, values[0], segments, given.out[0]);
    };
  }

  void product() {
    const Ragged rows = ragged(0);
    const int64_t count = std::ssize(rows.lengths);
    const int64_t width = random_.of({1, 7, 300});
    std::vector<int64_t> columns(rows.ids.size());
    for (int64_t& column : columns) column = random_.below(width);
    const bool is_coo = random_.one_in(3);
    const bool transposes = random_.one_in(3);
    const DType dtype = random_.one_in(4) ? DType::complex64 : floating();
    Dims shape = random_.one_in(2) ? Dims{0} : Dims{0, random_.of({1, 3, 9})};

    call_.inputs.push_back(Strided::random(random_, dtype, {columns.size()}));
    call_.inputs.push_back(Strided::integers(index_type(), columns));
    add_integers(is_coo ? rows.ids : rows.offsets);
    add_input(dtype, along_axis(shape, transposes ? count : width));
    add_output(dtype, along_axis(shape, transposes ? width : count));
    call_.number = count;
    call_.reads_outputs = random_.one_in(2);
    call_.run = [=, beta = call_.reads_outputs ? 0.5 : 0.0](const Given& given) {
      const auto& in = given.in;
      const Dims extents{given.number, width};
      const CsrMatrix matrix = is_coo
                                   ? CsrMatrix::from_coo(given.device, in[0], in[2], in[1], extents)
                                   : CsrMatrix(given.device, in[0], in[1], in[2], extents);
      spmv(given.device, transposes ? matrix.transposed(given.device) : matrix, in[3], given.out[0],
           1.5, beta);
    };
  }

  // Every operator takes an axis of two elements.
  Dims shape_and_axis() {
    Dims shape;
    int64_t room = random_.of({100, 2000, 2000, 20'000});
    const int64_t rank = 1 + random_.below(4);
    call_.number = random_.below(rank);
    for (int64_t i = 0; i < rank; ++i) {
      const int64_t most = std::min(room, random_.of<int64_t>({2, 5, 40, 300, room}));
      const int64_t least = i == call_.number ? 2 : random_.one_in(30) ? 0 : 1;
      shape.push_back(least + random_.below(most));
      room = std::max<int64_t>(room / std::max<int64_t>(shape[shape.size() - 1], 1), 1);
    }
    return shape;
  }

  int axis() const { return static_cast<int>(call_.number); }

  Dims along_axis(Dims shape, int64_t extent) const {
    shape[axis()] = extent;
    return shape;
  }

  struct Ragged {
    std::vector<int64_t> lengths;
    std::vector<int64_t> offsets{0};
    std::vector<int64_t> ids;  // shuffled
  };

  Ragged ragged(int64_t shortest) {
    Ragged rows;
    for (int64_t row = 0, count = 1 + random_.below(20); row < count; ++row) {
      rows.lengths.push_back(shortest + random_.below(random_.of({1, 4, 4, 40, 40, 700})));
      rows.offsets.push_back(rows.offsets.back() + rows.lengths.back());
      rows.ids.resize(rows.offsets.back(), row);
    }
    for (int64_t i = 1; i < std::ssize(rows.ids); ++i)
      std::swap(rows.ids[i], rows.ids[random_.below(i + 1)]);
    return rows;
  }

  ScanOptions scan_options() {
    const int64_t start = random_.below(4);
    return {.exclusive = start == 0, .reverse = random_.one_in(3), .include_initial = start == 1};
  }

  DType real() { return static_cast<DType>(random_.below(static_cast<int>(DType::complex64))); }
  DType floating() {
    return random_.of(
        {DType::float16, DType::bfloat16, DType::float32, DType::float32, DType::float64});
  }
  DType index_type() { return random_.of({DType::int32, DType::uint32, DType::int64}); }
  DType result_index_type() { return random_.of({DType::int32, DType::int64}); }

  void add_operators(const Dims& shape, const Dims& result_shape) {
    const DType dtype = random_.one_in(2) ? floating() : real();
    do {
      const Op op = operators()[random_.below(std::ssize(operators()))];
      const Builtin& builtin = Builtin::of(op);
      if (!call_.ops.empty() && builtin.input_count() != std::ssize(call_.inputs)) return;
      while (std::ssize(call_.inputs) < builtin.input_count()) add_input(dtype, shape);
      call_.ops.push_back(op);
      for (int i = 0; i < builtin.output_count(); ++i) {
        add_output(builtin.is_index(i) ? result_index_type()
                                       : detail::Binding(builtin, dtype, {}).result(i),
                   result_shape);
      }
    } while (call_.ops.size() < 3 && random_.one_in(4));
  }

  void add_input(DType dtype, const Dims& shape) {
    Strided array = Strided::random(random_, dtype, shape).scrambled(random_, may_misalign_);
    if (shape.size() > 0 && random_.one_in(10)) {
      array.byte_strides[static_cast<int>(random_.below(shape.size()))] = 0;
    }
    call_.inputs.push_back(array);
  }

  void add_integers(const std::vector<int64_t>& values) {
    call_.inputs.push_back(Strided::integers(index_type(), values).scrambled(random_, false));
  }

  void add_output(DType dtype, const Dims& shape) {
    call_.outputs.push_back(
        Strided::random(random_, dtype, shape).scrambled(random_, may_misalign_));
  }

  Random& random_;
  bool may_misalign_;
  RandomCall call_;
};

}  // namespace

RandomCall RandomCall::make(Random& random, bool may_misalign) {
  return Maker(random, may_misalign).make();
}

}  // namespace monofold::test
