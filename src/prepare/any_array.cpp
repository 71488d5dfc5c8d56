#include "src/prepare/any_array.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

// The entries of a shape or of strides for the last three axes.
std::array<Index, 3> last_three(const Shape& values, TwoAxes meaning, Index missing) {
  std::array<Index, 3> three{missing, missing, missing};
  const auto count = static_cast<std::ptrdiff_t>(std::min(values.size(), three.size()));
  std::copy_n(values.rbegin(), count, three.rbegin());
  if (count == 2 && meaning == TwoAxes::sinogram) std::swap(three[0], three[1]);
  return three;
}

}  // namespace

AnyArray AnyArray::part(Index first, Index count) const {
  AnyArray some = *this;
  some.data = static_cast<std::byte*>(data) + first * stride[0] * bytes_of(type);
  some.extent.i = count;
  return some;
}

Extent extent_of(const Shape& shape, TwoAxes meaning) {
  const auto [i, j, k] = last_three(shape, meaning, 1);
  return {i, j, k};
}

std::vector<AnyArray> members_of(const ImagesView& view, TwoAxes meaning) {
  const Shape& shape = view.shape();
  if (std::ranges::count(shape, 0) > 0) return {};
  const auto [i, j, k] = last_three(view.strides(), meaning, 0);
  // Outputs come as the same kind of view as inputs, and only they are written.
  std::vector<AnyArray> members{{const_cast<void*>(view.data()),  // NOLINT(cppcoreguidelines-pro-type-const-cast)
                                 view.type(),
                                 extent_of(shape, meaning),
                                 {i, j, k},
                                 view.device().kind() != Device::Kind::cpu}};
  for (Index axis = std::ssize(shape) - 4; axis >= 0; --axis) {
    const Index inner = std::ssize(members);
    for (Index index = inner; index < inner * shape[axis]; ++index) {
      AnyArray next = members[index - inner];
      next.data = static_cast<std::byte*>(next.data) + view.strides()[axis] * bytes_of(view.type());
      members.push_back(next);
    }
  }
  return members;
}

Extent checked_projections(const ImagesView& projections) {
  const Shape& shape = projections.shape();
  if (shape.size() < 2) {
    refuse_argument("projections", "has shape ", shape_text(shape), ", but must be ",
                    axes_text({"views", "rows", "cols"}), " or ", axes_text({"views", "cols"}), ".");
  }
  if (std::ranges::min(shape) <= 0)
    refuse_argument("projections", "has shape ", shape_text(shape), ", but must not be empty.");
  return extent_of(shape);
}

void copy_on_host(const AnyArray& from, const AnyArray& to) {
  with_type(from.type, [&]<class T>(T /*element*/) {
    const Stored<T> source = from.as<T>();
    const Stored<T> target = to.as<T>();
    const Extent extent = from.extent;
    for (Index i = 0; i < extent.i; ++i) {
      for (Index j = 0; j < extent.j; ++j) {
        for (Index k = 0; k < extent.k; ++k) target(i, j, k) = source(i, j, k);
      }
    }
  });
}

}  // namespace raysum::detail
