#pragma once

namespace raysum::detail::cpu::footprints {

/// A load that the compiler leaves as it is: it does not repeat it, move it out of its branch, or turn it into a call.
template <class Floats>
void load_once(const float* from, Floats& values) {
  using Unaligned [[gnu::vector_size(sizeof(Floats)), gnu::aligned(sizeof(float))]] = float;
  values = *reinterpret_cast<const volatile Unaligned*>(from);
}

}  // namespace raysum::detail::cpu::footprints
