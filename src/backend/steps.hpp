// The element-wise steps of the solvers, once for the host and the device.
//
// A step runs over the elements of its array `over`. `load(at)` reads what it needs there and returns the rest of the
// work, so that a GPU can have the loads of several elements in flight. That rest takes the member's `Factors`,
// computes in double, writes, and returns the element's share of the member's `Sums`.
#pragma once

#include <cmath>
#include <span>
#include <variant>
#include <vector>

#include "src/support/strided.hpp"

namespace raysum::detail {

/// An element of a `Strided` array.
struct At {
  Index member, i, j, k;
  int ahead = 0;  ///< Adds to `k`. Elements that differ only here share the work on their addresses.

  template <class T>
  [[nodiscard]] RAYSUM_HD T* in(const Strided<T>& array) const {
    return array.data + (member * array.stride[0] + i * array.stride[1] + j * array.stride[2] + k * array.stride[3]) +
           ahead * array.stride[3];
  }

  [[nodiscard]] RAYSUM_HD Index along(int axis) const {
    if (axis == 1) return i;
    return axis == 2 ? j : k + ahead;
  }
};

/// An array, in which a single member serves the whole batch, or a constant.
struct Field {
  Input array;
  float constant = 0;

  Field(float value = 0) : constant(value) {}
  Field(const Input& values) : array(values) { array.stride[0] = values.shape[0] == 1 ? 0 : values.stride[0]; }
  Field(const Output& values) : Field(values.read_only()) {}

  [[nodiscard]] Index members() const { return array.data == nullptr ? 1 : array.shape[0]; }
  [[nodiscard]] bool is(float value) const { return array.data == nullptr && constant == value; }

  RAYSUM_HD float operator()(At at) const {
    const float* const value = at.in(array);
    return array.data == nullptr ? constant : *value;
  }
};

/// The numbers in a step's formula that may differ among the members of a batch. Each step names and orders its own.
struct Factors {
  double of[3] = {};
};

/// The one or two sums of a step, in the order of its comment.
struct Sums {
  double first = 0, second = 0;

  RAYSUM_HD Sums& operator+=(Sums other) {
    first += other.first;
    second += other.second;
    return *this;
  }
};

/// A device holds at most this many `Sums` for a member while it runs a step, and no more than the step has rows.
inline constexpr Index kMostPartialSums = 4096;

/// `over = alpha scale a + beta b`, with the factors (alpha, beta). A term whose factor is 0 is left out.
struct Combine {
  static constexpr bool kSums = false;
  Output over;
  Field a, b{}, scale = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), x = a(at), y = b(at), s = scale(at)](const Factors& factors) {
      const double alpha = factors.of[0];
      const double beta = factors.of[1];
      *to = static_cast<float>((alpha * s == 0 ? 0 : alpha * s * x) + (beta == 0 ? 0 : beta * y));
      return Sums{};
    };
  }
};

/// `over = level` where both `a` and `b` are positive, and else 0. The factor is the level.
struct WherePositive {
  static constexpr bool kSums = false;
  Output over;
  Field a, b = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), x = a(at), y = b(at)](const Factors& factors) {
      const double level = factors.of[0];
      *to = x > 0 && y > 0 ? static_cast<float>(level) : 0;
      return Sums{};
    };
  }
};

/// Raises `over` to the factor times `a` where it is less.
struct AtLeast {
  static constexpr bool kSums = false;
  Output over;
  Field a = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), x = *at.in(over), least = a(at)](const Factors& factors) {
      *to = greater(x, static_cast<float>(factors.of[0] * least));
      return Sums{};
    };
  }
};

/// Sums `weights a a` and `a b` where the weight is not 0.
struct Products {
  static constexpr bool kSums = true;
  Input over;
  Field a, b{}, weights = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [x = a(at), y = b(at), w = weights(at)](const Factors& /*factors*/) {
      return w == 0 ? Sums{} : Sums{double{w} * x * x, double{x} * y};
    };
  }
};

/// Sums `weights` times the square roots of the positive `values`, and times their fourth roots.
struct Roots {
  static constexpr bool kSums = true;
  Input over;
  Field values, weights = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [x = values(at), w = weights(at)](const Factors& /*factors*/) {
      const float root = w != 0 && x > 0 ? std::sqrt(x) : 0;
      return Sums{double{w} * root, double{w} * std::sqrt(root)};
    };
  }
};

/// Counts the values that are not from `low` to `high`, where `gate` is not 0.
struct CountOutside {
  static constexpr bool kSums = true;
  Input over;
  Field values, low, high, gate = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [x = values(at), least = low(at), most = high(at), g = gate(at)](const Factors& /*factors*/) {
      return Sums{g == 0 || (x >= least && x <= most) ? 0. : 1., 0};
    };
  }
};

/// The measurements of some views.
struct Data {
  Field values, weights;
};

/// `over = weights (values - model) / row_sums`, or 0 where `row_sums` is at most the factor `least_row_sum`.
/// Sums the squared residual.
struct Misfit {
  static constexpr bool kSums = true;
  Output over;
  Field model;
  Data data;
  Field row_sums = 1;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), y = model(at), b = data.values(at), w = data.weights(at),
            r = row_sums(at)](const Factors& factors) {
      const double least_row_sum = factors.of[0];
      const double residual = w == 0 ? 0 : double{b} - y;
      *to = r > least_row_sum ? static_cast<float>(w * residual / r) : 0;
      return Sums{w * residual * residual, 0};
    };
  }
};

/// `over -= alpha weights change`, with the factor alpha, for `over = weights residual`. Sums the squared residual.
struct ReduceMisfit {
  static constexpr bool kSums = true;
  Output over;
  Field change, weights;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), r = *at.in(over), q = change(at), w = weights(at)](const Factors& factors) {
      const double alpha = factors.of[0];
      const double rest = w == 0 || alpha == 0 ? r : r - alpha * w * q;
      *to = static_cast<float>(rest);
      return Sums{w == 0 ? 0 : rest * rest / w, 0};
    };
  }
};

/// `over = weights values / over`, or 0 where nothing was projected. Sums the squared residual.
/// Where `over` is under the factor `least`, the quotient is `1 + (values - max(over, 0)) / least`.
/// Negative values count as 0.
struct Ratio {
  static constexpr bool kSums = true;
  Output over;
  Data data;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), y = *at.in(over), b = data.values(at), w = data.weights(at)](const Factors& factors) {
      constexpr double kMost = 1e30;  // so that its back projection is finite
      const double least = factors.of[0];
      const double divisor = greater(double{y}, least);
      const double lift = clamped(least - y, 0., least);
      *to = w > 0 && y != 0 && divisor > 0 ? static_cast<float>(lesser(w * (greater(b, 0.F) + lift) / divisor, kMost))
                                           : 0;
      return Sums{w == 0 ? 0 : w * (double{b} - y) * (double{b} - y), 0};
    };
  }
};

/// What limits the steps of the voxels.
struct Constraints {
  Field mask, min, max;

  /// A function of `(value, share, step)`: the value after that share of the step.
  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [m = mask(at), low = min(at), high = max(at)](float value, double share, double step) {
      return m == 0 || share == 0 ? value : clamped(static_cast<float>(value + share * m * step), low, high);
    };
  }
};

/// `over += relaxation back / column_sums`, or with `multiplies`, `over += relaxation over (back / column_sums - 1)`.
/// The factors are the relaxation and `least`, which divides in place of a smaller column sum. A multiplying step is
/// then `over (back - column_sums) / least`, but at least `-over`.
struct Update {
  static constexpr bool kSums = false;
  Output over;
  Field back, column_sums;
  Constraints constraints;
  bool multiplies = false;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), x = *at.in(over), u = back(at), c = column_sums(at), moved = constraints.load(at),
            em = multiplies](const Factors& factors) {
      const double relaxation = factors.of[0];
      const double least = factors.of[1];
      const double divisor = greater(double{c}, least);
      const double mean = (em ? u + greater(least - c, 0.) : u) / divisor;
      const double step = em ? x * (greater(mean, 0.) - 1) : mean;
      *to = moved(x, relaxation, divisor > 0 ? step : 0);
      return Sums{};
    };
  }
};

// ---- Total variation. `docs/solvers.md` has the iteration.

/// `over = (row_sums over + data_step weights (model - values)) / (row_sums + data_step)`, with the factor `data_step`.
/// Sums the squared residual.
struct DataDual {
  static constexpr bool kSums = true;
  Output over;
  Field model;
  Data data;
  Field row_sums;

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    return [to = at.in(over), p = *at.in(over), y = model(at), b = data.values(at), w = data.weights(at),
            r = row_sums(at)](const Factors& factors) {
      const double data_step = factors.of[0];
      const double residual = w == 0 ? 0 : double{y} - b;
      *to = r > 0 ? static_cast<float>((double{r} * p + data_step * w * residual) / (r + data_step)) : 0;
      return Sums{w * residual * residual, 0};
    };
  }
};

/// A vector at each voxel, which is 0 along an axis at that axis's last voxel.
struct Flux {
  Output parts[3];       ///< Along the axes 1 to 3 of a volume. One of length 1 has none.
  double per_length[3];  ///< One over the voxel's sides.
};

/// The slice of another rank that lies next to one end of a slab, along an axis of the volume. Axis 0 means none.
struct Halo {
  int axis = 0;
  Input slice{};  ///< With a stride of 0 along the axis.
};

struct Triple {
  float of[3];
};

/// `flux += flux_step gradient(over)`, shortened to a length of at most 1. The factor is `flux_step`.
struct GradientDual {
  static constexpr bool kSums = false;
  Input over;
  Flux flux;
  Halo beyond{};  ///< Of `over`, past its end.

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    const float* const here = at.in(over);
    Triple next{};
    Triple before{};
    float* to[3];
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_last = at.along(axis + 1) + 1 == over.shape[axis + 1];
      next.of[axis] =
          is_last && beyond.axis == axis + 1 ? *at.in(beyond.slice) : here[is_last ? 0 : over.stride[axis + 1]];
      to[axis] = at.in(flux.parts[axis]);
      if (flux.parts[axis].data != nullptr) before.of[axis] = *to[axis];
    }
    return [this, to, x = *here, next, before](const Factors& factors) {
      const double flux_step = factors.of[0];
      double q[3];
      for (int axis = 0; axis < 3; ++axis)
        q[axis] = before.of[axis] + flux_step * flux.per_length[axis] * (double{next.of[axis]} - x);
      const double squares = q[0] * q[0] + q[1] * q[1] + q[2] * q[2];
      const double scale = squares > 1 ? 1 / std::sqrt(squares) : 1;
      for (int axis = 0; axis < 3; ++axis) {
        if (flux.parts[axis].data != nullptr) *to[axis] = static_cast<float>(scale * q[axis]);
      }
      return Sums{};
    };
  }
};

/// With `z = back - weight divergence(flux)`: `over -= share (2 z - last) / (data_step column_sums + flux_term)`, and
/// `last = z`. The factors are (data_step, flux_term, share). Sums the squares of the change and of the result.
struct Primal {
  static constexpr bool kSums = true;
  Output over, last;
  Field back, column_sums;
  Flux flux;
  double weight;
  Constraints constraints;
  Halo ahead{};  ///< Of the flux along its axis, before the start.

  [[nodiscard]] RAYSUM_HD auto load(At at) const {
    Triple out{};
    Triple in{};
    for (int axis = 0; axis < 3; ++axis) {
      const Output& part = flux.parts[axis];
      const float* const here = at.in(part);
      if (part.data != nullptr) out.of[axis] = *here;
      if (part.data != nullptr && at.along(axis + 1) > 0) in.of[axis] = here[-part.stride[axis + 1]];
      if (ahead.axis == axis + 1 && at.along(axis + 1) == 0) in.of[axis] = *at.in(ahead.slice);
    }
    return [this, at, in, out, x = *at.in(over), before = *at.in(last), u = back(at), c = column_sums(at),
            moved = constraints.load(at)](const Factors& factors) {
      const auto [data_step, flux_term, share] = factors.of;
      double z = u;
      for (int axis = 0; axis < 3; ++axis) z += weight * flux.per_length[axis] * (in.of[axis] - out.of[axis]);
      const double stiffness = data_step * c + flux_term;
      const float result = moved(x, share, stiffness > 0 ? (before - 2 * z) / stiffness : 0);
      *at.in(over) = result;
      *at.in(last) = static_cast<float>(z);
      return Sums{(double{result} - x) * (double{result} - x), double{result} * result};
    };
  }
};

using VectorStep = std::variant<Combine, WherePositive, AtLeast, Products, Roots, CountOutside, Misfit, ReduceMisfit,
                                Ratio, Update, DataDual, GradientDual, Primal>;

inline Input domain_of(const VectorStep& step) {
  return std::visit([](const auto& one) { return one.over.read_only(); }, step);
}

inline bool has_sums(const VectorStep& step) {
  return std::visit([]<class Step>(const Step& /*one*/) { return Step::kSums; }, step);
}

inline Factors factors_of(std::span<const Factors> factors, Index member) {
  return factors.empty() ? Factors{} : factors[factors.size() == 1 ? 0 : member];
}

/// Adds up `parts`, which has equally many for each member.
inline std::vector<Sums> sums_by_member(std::span<const Sums> parts, Index members) {
  std::vector<Sums> sums(members);
  for (Index part = 0; part < std::ssize(parts); ++part) sums[part / (std::ssize(parts) / members)] += parts[part];
  return sums;
}

}  // namespace raysum::detail
