// A saved Accumulator. docs/large-data.md gives the format, every version of which must stay
// readable. A change to a built-in operator's State needs a new version, and a migration.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "accumulate/accumulation.hpp"
#include "accumulate/migration.hpp"
#include "core/broadcast.hpp"
#include "core/message.hpp"

namespace monofold::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x89MFACC\r\n";
constexpr uint32_t kVersion = 2;

// As zlib's crc32, eight bytes at a time.
uint32_t checksum(std::string_view bytes) {
  static constexpr auto kTables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
        table[byte] = crc;
      }
    }
    return tables;
  }();
  uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (std::size_t i = 0; i < 8; ++i) crc ^= kTables[7 - i][word >> (8 * i) & 0xFF];
  }
  for (const char byte : bytes)
    crc = (crc >> 8) ^ kTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  return ~crc;
}

template <class T>
void put(std::string& saved, T number) {
  saved.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void put_count(std::string& saved, std::size_t count) { put(saved, static_cast<uint32_t>(count)); }

void put_text(std::string& saved, std::string_view text) {
  put_count(saved, text.size());
  saved += text;
}

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw ValueError(join("the saved Accumulator is damaged: ", otherwise));
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::size_t left() const { return rest_.size(); }

  const char* take(std::size_t count) {
    require(count <= rest_.size(), "it ends too soon");
    rest_.remove_prefix(count);
    return rest_.data() - count;
  }

  std::string_view bytes(std::size_t count) { return {take(count), count}; }

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof(T)), sizeof(T));
    return value;
  }

  int count(int most) {
    const auto value = number<uint32_t>();
    require(value <= static_cast<uint32_t>(most), "a count is too large");
    return static_cast<int>(value);
  }

  // It may stand in a message.
  std::string_view text() {
    const std::string_view text = bytes(number<uint32_t>());
    require(std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }),
            "a name is not text");
    return text;
  }

  // Nothing for an empty name.
  std::optional<DType> dtype() {
    const std::string_view name = text();
    for (int i = 0; i < kDTypeCount; ++i) {
      if (name == name_of(static_cast<DType>(i))) return static_cast<DType>(i);
    }
    require(name.empty(), "it names no known type");
    return std::nullopt;
  }

 private:
  std::string_view rest_;
};

// Returns the version, and a reader of what stands between it and the checksum.
std::pair<uint32_t, Reader> checked_reader(std::string_view saved) {
  if (!saved.starts_with(kMagic.substr(0, saved.size())) || saved.empty()) {
    throw ValueError("the data is not a saved Accumulator");
  }
  Reader header(saved);
  header.bytes(kMagic.size());
  const auto version = header.number<uint32_t>();
  if (version > kVersion) {
    throw ValueError(join("the saved Accumulator has format version ", version,
                          ", but this monofold reads up to ", kVersion, ": it needs a newer one"));
  }
  require(header.left() >= sizeof(uint32_t), "it ends too soon");
  const std::string_view body = header.bytes(header.left() - sizeof(uint32_t));
  require(header.number<uint32_t>() == checksum(saved.substr(0, saved.size() - sizeof(uint32_t))),
          "its checksum does not match");
  require(version != 0, "its version is 0");
  return {version, Reader(body)};
}

}  // namespace

std::string Accumulation::save() const {
  check_sound();
  std::string saved(kMagic);
  put(saved, kVersion);
  put(saved, range_.begin);
  put(saved, range_.length());
  put_count(saved, names_.size());
  for (const OpName& op : names_) {
    put_count(saved, op.is_own ? 1 : 0);
    put_text(saved, op.name);
    put(saved, op.parameter);
  }
  put_text(saved, chosen_ ? name_of(*chosen_) : "");
  put_count(saved, form_ ? form_->types.size() : 0);
  if (form_) {
    for (const DType dtype : form_->types) put_text(saved, name_of(dtype));
    put(saved, static_cast<uint32_t>(form_->shape.size()));
    for (const int64_t extent : form_->shape) put(saved, extent);
  }
  for (const Summary& summary : summaries_) {
    put(saved, static_cast<uint32_t>(summary.state_bytes()));
    const std::size_t at = saved.size();
    saved.resize(at + static_cast<std::size_t>(summary.packed_bytes()));
    summary.pack(saved.data() + at);
  }
  put(saved, checksum(saved));
  return saved;
}

Accumulation Accumulation::load(std::string_view saved) {
  auto [version, reader] = checked_reader(saved);
  const auto offset = reader.number<int64_t>();
  const auto count = reader.number<int64_t>();
  require(offset >= 0 && count >= 0 && count <= kLastPosition - offset, "its range is impossible");
  std::vector<OpName> names(static_cast<std::size_t>(reader.count(kMaxOutputs)));
  for (OpName& op : names) {
    op.is_own = reader.count(1) == 1;
    op.name = reader.text();
    op.parameter = reader.number<double>();
    require(!std::isnan(op.parameter), "a parameter is NaN");
  }
  Accumulation loaded(std::move(names), reader.dtype(), offset);
  loaded.range_.end += count;

  Form form;
  for (int inputs = reader.count(kMaxInputs); inputs > 0; --inputs) {
    const std::optional<DType> dtype = reader.dtype();
    require(dtype.has_value(), "an input has no type");
    form.types.push_back(dtype.value_or(DType{}));
  }
  if (form.types.empty()) {
    require(count == 0 && reader.left() == 0, "it has elements, but no type");
    return loaded;
  }
  for (int rank = reader.count(Dims::kCapacity - 1); rank > 0; --rank) {
    form.shape.push_back(reader.number<int64_t>());
  }
  const int64_t sequences = form.blank_inputs()[0].size();
  for (const OpName& op : loaded.names_) {
    const int state_bytes = reader.count(kLargestState);
    // Nothing is allocated for more than the data holds.
    require(state_bytes > 0, "a state has no bytes");
    require(count == 0 || sequences <= static_cast<int64_t>(reader.left()), "it ends too soon");
    const auto bytes = Summary::packed_bytes(sequences, state_bytes, loaded.range_);
    std::string_view states = reader.bytes(static_cast<std::size_t>(bytes));
    SavedStates old{{}, state_bytes, sequences, count};
    if (version == 1 && !op.is_own) {
      old.bytes = states;
      migrate_from_version_1(op.builtin(), common_type(form.blank_inputs()), loaded.chosen_, old);
      loaded.may_differ_ = loaded.may_differ_ || old.may_differ;
      states = old.bytes;
    }
    const char* packed = states.data();  // Its size follows from the range.
    loaded.summaries_.push_back(Summary::unpack(sequences, old.state_bytes, loaded.range_, packed));
  }
  require(reader.left() == 0, "it goes on after its end");
  loaded.form_ = std::move(form);
  return loaded;
}

void Accumulation::restore(std::string_view saved) {
  check_may_change();
  Accumulation loaded = load(saved);
  check_same_ops(loaded, "the saved Accumulator");
  *this = std::move(loaded);
}

}  // namespace monofold::detail
