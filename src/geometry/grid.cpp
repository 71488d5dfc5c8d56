#include "raysum/grid.hpp"

#include <utility>

#include "src/geometry/checks.hpp"
#include "src/geometry/vec3.hpp"
#include "src/support/notation.hpp"

namespace raysum {

using namespace detail;

Grid::Grid(Shape shape, const Values& voxel_size, Vec3 center) : shape_(std::move(shape)), center_(center) {
  if (shape_.size() != 2 && shape_.size() != 3) {
    refuse_argument("shape", "is ", shape_text(shape_), ", but a grid needs ", axes_text({"nz", "ny", "nx"}), ", or ",
                    axes_text({"ny", "nx"}), " in 2D.");
  }
  check_shape("shape", shape_);
  voxel_size_ = spacings("voxel_size", voxel_size, ndim());
  if (!is_finite(center)) refuse_argument("center", "is ", vector_text(center, ndim() == 2), ", but must be finite.");
  if (ndim() == 2 && center.z != 0)
    refuse_argument("center", "is ", tuple_text(center), ", but a 2D grid lies at z = 0.");
}

Index Grid::size() const { return product(shape_); }

}  // namespace raysum
