// For each element type: how it is Stored, the Value that kernels compute with, and the ways between.
template <class To, class From>
To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

f32 infinity() { return bit_cast<f32>(0x7f800000u); }

namespace element {

template <class Format, class Bits>
struct Float {
  using Stored = Bits;
  using Value = f32;
  static f32 wrap(f32 value) { return value; }
  template <class From>
  static f32 cast(From value) { return Format::decode(Format::encode(f32(value))); }
};

struct float32 : Float<float32, f32> {
  static f32 decode(f32 stored) { return stored; }
  static f32 encode(f32 value) { return value; }
};

struct float16 : Float<float16, u16> {
  static f32 decode(u16 stored) { return from_half(stored); }
  static u16 encode(f32 value) { return to_half(value); }
};

struct bfloat16 : Float<bfloat16, u16> {
  static f32 decode(u16 stored) { return bit_cast<f32>(u32(stored) << 16); }
  static u16 encode(f32 value) {
    const u32 bits = bit_cast<u32>(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

template <class Bits, class Number, int kBits>
struct Integer {
  using Stored = Bits;
  using Value = Number;
  static constexpr int kSpare = 8 * sizeof(Value) - kBits;

  static Value wrap(Value value) { return Value(u64(value) << kSpare) >> kSpare; }
  static Value decode(Stored stored) { return wrap(stored); }
  static Stored encode(Value value) { return u64(value) & ~0ull >> (64 - kBits); }
  template <class From>
  static Value cast(From value) { return wrap(Value(value)); }
  static Value cast(f32 value) {
    if (value != value) return 0;
    return cast(kBits == 64 && Value(-1) > 0 ? __float2ull_rz(value) : __float2ll_rz(value));
  }
};

using int2 = Integer<u8, i32, 2>;
using uint2 = Integer<u8, u32, 2>;
using int4 = Integer<u8, i32, 4>;
using uint4 = Integer<u8, u32, 4>;
using int8 = Integer<u8, i32, 8>;
using uint8 = Integer<u8, u32, 8>;
using int16 = Integer<u16, i32, 16>;
using uint16 = Integer<u16, u32, 16>;
using int32 = Integer<u32, i32, 32>;
using uint32 = Integer<u32, u32, 32>;
using int64 = Integer<u64, i64, 64>;
using uint64 = Integer<u64, u64, 64>;

struct boolean : uint8 {
  static u32 decode(u8 stored) { return stored != 0; }
  template <class From>
  static u32 cast(From value) { return value != 0; }
};

}  // namespace element

// Neighbouring elements. Four of them are a quad, which one instruction moves.
template <class T, int kWidth>
struct alignas(kWidth != 4 ? alignof(T) : sizeof(T) > 4 ? 16 : 4 * sizeof(T)) Lanes {
  T lanes[kWidth];
  T& operator[](u32 lane) { return lanes[lane]; }
  const T& operator[](u32 lane) const { return lanes[lane]; }
};
using Quad = Lanes<f32, 4>;

template <int kWidth, class T>
Lanes<T, kWidth> splat(T value) {
  Lanes<T, kWidth> all;
  for (int lane = 0; lane < kWidth; ++lane) all[lane] = value;
  return all;
}

template <class... Sizes>
Lanes<u32, sizeof...(Sizes)> array(Sizes... sizes) { return {{sizes...}}; }

// The terms of an index wrap around where a view runs backwards, and NVRTC moves constants out of
// an unsigned sum as if they could not. Only bytes can be too many for a signed index.
template <class Stored>
Stored& element_at(void* buffer, u32 index) {
  if (sizeof(Stored) > 1) return static_cast<Stored*>(buffer)[i32(index)];
  asm("" : "+r"(index));
  return static_cast<Stored*>(buffer)[index];
}

template <class Element>
typename Element::Value load(void* buffer, u32 index) {
  return Element::decode(element_at<typename Element::Stored>(buffer, index));
}

template <class Element>
void store(void* buffer, u32 index, typename Element::Value value) {
  element_at<typename Element::Stored>(buffer, index) = Element::encode(value);
}

template <class Element>
Lanes<typename Element::Value, 4> load_quad(const void* buffer, u32 index) {
  const auto stored = static_cast<const Lanes<typename Element::Stored, 4>*>(buffer)[index / 4];
  Lanes<typename Element::Value, 4> quad;
  for (int lane = 0; lane < 4; ++lane) quad[lane] = Element::decode(stored[lane]);
  return quad;
}

template <class Element>
void store_quad(void* buffer, u32 index, Lanes<typename Element::Value, 4> quad) {
  Lanes<typename Element::Stored, 4> stored;
  for (int lane = 0; lane < 4; ++lane) stored[lane] = Element::encode(quad[lane]);
  static_cast<decltype(stored)*>(buffer)[index / 4] = stored;
}
