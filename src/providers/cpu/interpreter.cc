#include "providers/cpu/interpreter.h"

#include <algorithm>
#include <cmath>

#include "providers/cpu/plain_casts.h"
#include "providers/cpu/plain_loops.h"
#include "providers/cpu/simd/extremes.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kEveryElement = -1;  // a Stream's mask

/// Such an integer lies in the low bits of a byte.
bool is_sub_byte(DType type) { return is_integer(type) && bits_of(type) < 8; }

DType computed_as(DType type) {
  if (is_sub_byte(type)) return is_signed(type) ? DType::I8 : DType::U8;
  return is_narrow_float(type) ? DType::F32 : type;
}

bool is_contiguous(const Plane& plane, int64_t rows, int64_t columns, int64_t size) {
  return plane.column_stride == size && (rows == 1 || plane.row_stride == columns * size);
}

bool is_number(const Instruction& instruction, double number) {
  return instruction.opcode == Opcode::Immediate && is_float(instruction.type) &&
         to_real(instruction.immediate.value()) == number;
}

std::vector<bool> live_instructions(const Program& program) {
  std::vector<bool> live(program.size());
  live.back() = true;
  for (size_t i = program.size(); i-- > 0;) {
    for (int arg = 0; live[i] && arg < arity_of(program[i].opcode); ++arg) {
      live[program[i].args[arg]] = true;
    }
  }
  return live;
}

}  // namespace

Interpreter::Interpreter(const Program& program, std::span<const View> views)
    : input_count_(static_cast<int>(views.size()) - 1) {
  operations_.reserve(program.size() + 1);
  const std::vector<bool> live = live_instructions(program);
  std::vector<int> places(program.size());  // the operation that gives each instruction's value
  for (size_t i = 0; i < program.size(); ++i) {
    if (live[i]) places[i] = translate(program[i], program, places, views);
  }
  result_ = converted(places.back(), views.back().dtype);
  operations_.resize(result_ + 1);
  make_chains();
  assign_registers();
  const auto is_byte = [](const View& view) { return view.element_bytes() == 1; };
  constexpr size_t kSlowerThanTable = 8;  // operations
  if (input_count_ == 1 && std::ranges::all_of(views, is_byte) &&
      operations_.size() > kSlowerThanTable) {
    make_table();
  }
}

void Interpreter::make_table() {
  std::vector<std::byte> bytes(UINT8_MAX + 1), table(bytes.size()), scratch(scratch_bytes());
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i);
  const Plane planes[] = {{bytes.data(), 0, 1}, {table.data(), 0, 1}};
  run(planes, 1, std::ssize(bytes), scratch.data());
  table_ = std::move(table);
}

void Interpreter::look_up(Plane from, Plane to, int64_t rows, int64_t columns) const {
  const std::byte* table = table_.data();
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i)
      *to.at(row, i) = table[static_cast<uint8_t>(*from.at(row, i))];
  }
}

// A narrow float is held either as itself or as an F32, and converted when a use needs the other.
int Interpreter::translate(const Instruction& instruction, const Program& program,
                           std::span<const int> places, std::span<const View> views) {
  const DType type = instruction.type;
  const auto [a, b, c] = instruction.args;
  const auto argument = [&](int index) {
    return converted(places[index], computed_as(program[index].type));
  };
  switch (instruction.opcode) {
    case Opcode::Input: {
      const auto index = static_cast<int>(instruction.immediate.value());
      const int input = add(Opcode::Input, views[index].dtype, {index});
      return views[index].dtype == computed_as(type) ? input : converted(input, type);
    }
    case Opcode::Immediate: return add_immediate(computed_as(type), instruction.immediate.value());
    case Opcode::Cast:
      return converted(type == operations_[places[a]].type ? places[a] : argument(a), type);
    case Opcode::Bitcast:
      return add(Opcode::Bitcast, type, {converted(places[a], program[a].type)});
    default: break;
  }
  if (instruction.opcode == Opcode::Pow && (is_number(program[b], 2) || is_number(program[b], 3))) {
    const int base = argument(a);
    const int square = add(Opcode::Mul, computed_as(type), {base, base});
    return is_number(program[b], 2) ? square : add(Opcode::Mul, computed_as(type), {square, base});
  }
  std::array<int, 3> args = {};
  for (int i = 0; i < arity_of(instruction.opcode); ++i) args[i] = argument(instruction.args[i]);
  const Opcode opcode = instruction.opcode;
  const bool leaves_bool = type == DType::Bool && (opcode == Opcode::Neg || opcode == Opcode::Add ||
                                                   opcode == Opcode::Sub);
  const int result = compute(opcode, leaves_bool ? DType::U8 : computed_as(type), args);
  return is_float(type) ? result : converted(result, type);
}

/// F32 borrows from F64 what it has no vector loop for.
int Interpreter::compute(Opcode opcode, DType type, std::array<int, 3> args) {
  const bool is_link = opcode == Opcode::Round || (opcode >= Opcode::Add && opcode <= Opcode::Div);
  if (type != DType::F32 || is_link || find_loop(opcode, type, type))
    return add(opcode, type, args);
  for (int i = 0; i < arity_of(opcode); ++i) args[i] = converted(args[i], DType::F64);
  return converted(add(opcode, DType::F64, args), type);
}

Loop Interpreter::find_loop(Opcode opcode, DType type, DType operand) const {
  if (const Loop loop = loops_->find(opcode, type, operand)) return loop;
  if (const Loop loop = extreme_kernels().find_loop(opcode, type)) return loop;
  return opcode == Opcode::Cast ? find_plain_cast(type, operand) : find_plain_loop(opcode, operand);
}

int Interpreter::add(Opcode opcode, DType type, std::array<int, 3> args) {
  Operation operation = {opcode, type, static_cast<int64_t>(size_of(type))};
  if (opcode != Opcode::Input && opcode != Opcode::Immediate) {
    operation.arity = arity_of(opcode);
    for (int i = operation.arity; i < 3; ++i) args[i] = args[0];
    operation.loop = find_loop(opcode, type, operations_[args[operation.arity - 1]].type);
  }
  operation.args = args;
  operations_.push_back(operation);
  return static_cast<int>(operations_.size()) - 1;
}

int Interpreter::add_immediate(DType type, Scalar value) {
  const int place = add(Opcode::Immediate, type, {});
  Operation& operation = operations_[place];
  auto* chunk = reinterpret_cast<std::byte*>(operation.immediate.data());
  store_scalar(type, value, chunk);
  loops_->copy({chunk, 0, 0}, {chunk, 0, operation.size}, 1, kChunk, operation.size);
  return place;
}

/// The way to and from a rare type leads through the one that it is computed as.
int Interpreter::converted(int place, DType type) {
  const DType from = operations_[place].type;
  if (from == type) return place;
  if (is_sub_byte(from)) return converted(unpacked(place), type);
  if (is_narrow_float(from)) return converted(add(Opcode::Cast, DType::F32, {place}), type);
  if (is_sub_byte(type)) {
    const int bytes = converted(place, computed_as(type));
    return add(Opcode::And, type, {bytes, add_immediate(DType::U8, (1 << bits_of(type)) - 1)});
  }
  if (from == DType::F64 && is_integer(type) && size_of(type) < 4) {
    return converted(converted(place, DType::I32), type);
  }
  return add(Opcode::Cast, type, {is_narrow_float(type) ? ready_to_round(place, type) : place});
}

int Interpreter::unpacked(int place) {
  const DType type = operations_[place].type;
  const DType byte = computed_as(type);
  const int bits = add(Opcode::And, byte, {place, add_immediate(byte, (1 << bits_of(type)) - 1)});
  if (!is_signed(type)) return bits;
  const int sign = add_immediate(byte, 1 << (bits_of(type) - 1));
  return add(Opcode::Sub, byte, {add(Opcode::Xor, byte, {bits, sign}), sign});
}

/// An F32 that rounds to the narrow float as the value itself does.
int Interpreter::ready_to_round(int place, DType narrow) {
  const DType from = operations_[place].type;
  const bool overflows_first = is_integer(from) && to_real(highest_of(narrow)) < 0x1p24;
  if (from == DType::F32 || size_of(from) < 4 || overflows_first) {
    return converted(place, DType::F32);
  }
  const int odd = add(Opcode::Cast, DType::F32, {converted(place, DType::F64)});
  operations_[odd].loop = cast_to_odd();
  return odd;
}

/// The operation as a link, if it can be one, whose value is the argument numbered `value_arg`.
std::optional<Link::Kind> Interpreter::link_for(const Operation& operation, int value_arg) const {
  if (operation.type != DType::F32 || value_arg >= operation.arity) return {};
  const Operation& other = operations_[operation.args[1 - value_arg]];
  const bool is_bound = other.opcode == Opcode::Immediate &&
                        !std::isnan(to_real(load_scalar(other.type, other.immediate.data())));
  const Opcode opcode = operation.opcode;
  if (opcode == Opcode::Add) return Link::Add;
  if (opcode == Opcode::Sub) return value_arg == 0 ? Link::Subtract : Link::SubtractFrom;
  if (opcode == Opcode::Mul) return Link::Multiply;
  if (opcode == Opcode::Div) return value_arg == 0 ? Link::Divide : Link::DivideInto;
  if (opcode == Opcode::Max && is_bound) return Link::AtLeast;
  if (opcode == Opcode::Min && is_bound) return Link::AtMost;
  if (opcode == Opcode::Round) return Link::Round;
  if (opcode == Opcode::Cast && other.type == DType::I32) return Link::FromInts;
  if (opcode == Opcode::Cast && other.type == DType::U8) return Link::FromUnsigned;
  if (opcode == Opcode::Cast && other.type == DType::I8) return Link::FromSigned;
  return {};
}

/// Takes over the chain before `cast`, if the two are how a float is quantised to a byte.
void Interpreter::end_in_bytes(Operation& cast) {
  const bool is_signed = cast.type == DType::I8;
  if (cast.opcode != Opcode::Cast || (!is_signed && cast.type != DType::U8)) return;
  Operation& previous = operations_[cast.args[0]];
  std::vector<Link> links = previous.links;
  const auto take = [&](Link::Kind kind) {
    if (links.empty() || links.back().kind != kind) return -1;
    const int operand = links.back().operand;
    links.pop_back();
    return operand;
  };
  const auto take_bound = [&](Link::Kind kind, double wanted) {
    const int bound = take(kind);
    return bound >= 0 &&
           to_real(load_scalar(DType::F32, operations_[bound].immediate.data())) == wanted;
  };
  const int low = is_signed ? INT8_MIN : 0;
  if (!take_bound(Link::AtMost, low + UINT8_MAX) || !take_bound(Link::AtLeast, low)) return;
  const int zero = take(Link::Add);
  if (zero < 0 || take(Link::Round) < 0) return;
  links.push_back({is_signed ? Link::ToSigned : Link::ToUnsigned, zero});
  previous.absorbed = true;
  previous.links.clear();
  cast.links = std::move(links);
  cast.args.fill(previous.args[0]);
}

/// Joins runs of cheap arithmetic, which would spend longer on their loads and stores.
void Interpreter::make_chains() {
  std::vector<int> readers(operations_.size());
  for (const Operation& operation : operations_) {
    for (int i = 0; i < operation.arity; ++i) ++readers[operation.args[i]];
  }
  const auto can_extend = [&](int place) {
    const Operation& operation = operations_[place];
    return readers[place] == 1 && !operation.links.empty() && operation.type == DType::F32;
  };
  for (Operation& operation : operations_) {
    if (operation.arity == 0) continue;
    if (can_extend(operation.args[0])) end_in_bytes(operation);
    const int value_arg =
        operation.arity == 2 && (can_extend(operation.args[1]) || !link_for(operation, 0));
    const std::optional<Link::Kind> kind = link_for(operation, value_arg);
    if (!kind) continue;
    int first = operation.args[value_arg];
    const int operand = operation.args[1 - value_arg];
    if (can_extend(first)) {
      Operation& previous = operations_[first];
      previous.absorbed = true;
      operation.links = std::move(previous.links);
      first = previous.args[0];
    }
    operation.links.push_back({*kind, operation.arity == 2 ? operand : first});
    operation.args.fill(first);
  }
}

void Interpreter::assign_registers() {
  const int count = static_cast<int>(operations_.size());
  std::vector<int> last_use(count, count);
  int64_t widest = 1;
  for (int place = 0; place < count; ++place) {
    const Operation& operation = operations_[place];
    for (int i = 0; i < operation.arity; ++i) last_use[operation.args[i]] = place;
    for (const Link& link : operation.links) last_use[link.operand] = place;
    widest = std::max(widest, operation.size);
  }
  std::vector<int> holders;  // the operation whose value each register has
  for (int place = 0; place < count; ++place) {
    if (operations_[place].opcode == Opcode::Immediate || operations_[place].absorbed) continue;
    size_t free = 0;
    while (free < holders.size() && last_use[holders[free]] >= place) ++free;
    if (free == holders.size()) holders.emplace_back();
    holders[free] = place;
    operations_[place].register_offset = static_cast<int64_t>(free) * kBlock * widest;
  }
  register_bytes_ = std::ssize(holders) * kBlock * widest;
}

int64_t Interpreter::scratch_bytes() const {
  return register_bytes_ + std::ssize(operations_) * int64_t{sizeof(Stream)};
}

/// Reads an input where it lies if a Stream can express its layout, else copies it to `spare`.
Stream Interpreter::load(const Operation& input, const Plane& plane, int64_t rows, int64_t columns,
                         std::byte* spare) const {
  const int64_t size = input.size;
  const bool one_row = rows == 1 || plane.row_stride == 0;
  if (one_row && (columns == 1 || plane.column_stride == 0)) {
    loops_->copy({plane.data, 0, 0}, {spare, 0, size}, 1, kChunk, size);
    return {spare, 0};
  }
  if (is_contiguous(plane, rows, columns, size) && rows * columns % kChunk == 0) {
    return {plane.data, kEveryElement};
  }
  const bool repeats_by_mask = columns >= kChunk && (columns & (columns - 1)) == 0;
  if (one_row && plane.column_stride == size && repeats_by_mask) return {plane.data, columns - 1};
  loops_->copy(plane, {spare, columns * size, size}, rows, columns, size);
  return {spare, kEveryElement};
}

/// What has no loop: the slow functions of F64, and the casts between F32 and F8E8M0.
void Interpreter::evaluate_each(const Operation& operation, const Stream* streams,
                                std::byte* result, int64_t count) const {
  const Operation& source = operations_[operation.args[0]];
  const Stream a = streams[operation.args[0]];
  const Stream b = streams[operation.args[1]];
  for (int64_t i = 0; i < count; ++i) {
    if (operation.opcode == Opcode::Cast) {
      const Scalar x = load_scalar(source.type, a.data + (i & a.mask) * source.size);
      store_scalar(operation.type, x, result + i * operation.size);
    } else {
      reinterpret_cast<double*>(result)[i] =
          to_real(evaluate(operation.opcode, DType::F64, DType::F64, from_real(*a.at<double>(i)),
                           from_real(*b.at<double>(i))));
    }
  }
}

void Interpreter::run(const Plane* planes, int64_t rows, int64_t columns,
                      std::byte* scratch) const {
  const Operation& last = operations_.back();
  const Plane& result = planes[input_count_];
  if (!table_.empty()) return look_up(planes[0], result, rows, columns);
  if (last.opcode == Opcode::Input) {
    return loops_->copy(planes[last.args[0]], result, rows, columns, last.size);
  }
  const int64_t count = rows * columns;
  const bool in_place =
      last.arity > 0 && count % kChunk == 0 && is_contiguous(result, rows, columns, last.size);
  auto* streams = reinterpret_cast<Stream*>(scratch + register_bytes_);
  Stream* next = streams;
  for (const Operation& operation : operations_) {
    std::byte* to =
        in_place && &operation == &last ? result.data : scratch + operation.register_offset;
    const auto [a, b, c] = operation.args;
    Stream* stream = next++;
    *stream = {to, kEveryElement};
    if (operation.absorbed) continue;
    if (!operation.links.empty()) {
      loops_->chain(streams, a, operation.links, to, count);
    } else if (operation.loop) {
      operation.loop(streams[a], streams[b], streams[c], to, count);
    } else if (operation.opcode == Opcode::Input) {
      *stream = load(operation, planes[a], rows, columns, to);
    } else if (operation.opcode == Opcode::Immediate) {
      *stream = {reinterpret_cast<const std::byte*>(operation.immediate.data()), 0};
    } else {
      evaluate_each(operation, streams, to, count);
    }
  }
  if (in_place) return;
  const int64_t step = last.opcode == Opcode::Immediate ? 0 : last.size;
  const Plane values = {const_cast<std::byte*>(streams[result_].data), columns * step, step};
  loops_->copy(values, result, rows, columns, last.size);
}

}  // namespace sanderling::cpu
