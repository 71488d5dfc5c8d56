#pragma once

#include <string>
#include <utility>
#include <vector>

#include "raysum/fbp.hpp"
#include "raysum/projector.hpp"
#include "src/operators/operator.hpp"

namespace raysum::python {

/// One of a projector's maps between volumes and projections, together with its transpose.
class LinearMap {
 public:
  enum class Kind { joseph, interpolating, fbp };

  LinearMap(const Projector& projector, Kind kind, FbpOptions filtering = {})
      : projector_(projector), kind_(kind), filtering_(std::move(filtering)) {}

  /// From volumes to projections, or with `back` the other way.
  void apply(bool back, const InputView& from, const OutputView& to, CallOptions call) const {
    if (kind_ == Kind::fbp) {
      FbpOptions options = filtering_;
      options.stream = call.stream;
      options.poll = std::move(call.poll);
      options.accumulate = call.accumulate;
      back ? void(fbp(projector_, from, to, options)) : void(fbp_adjoint(projector_, from, to, options));
    } else {
      call.interpolate = kind_ == Kind::interpolating;
      back ? projector_.back_project(from, to, call) : projector_.forward_project(from, to, call);
    }
  }

  /// That of `fbp`, from an empty batch. It throws if the scan or the options allow no reconstruction.
  [[nodiscard]] FbpReport report() const {
    if (kind_ != Kind::fbp) return {};
    const auto none = [](Shape shape) {
      shape.insert(shape.begin(), 0);
      return OutputView(nullptr, std::move(shape));
    };
    const bool is_shared = detail::Operator::of(projector_).ranks() != nullptr;
    const Projector alone = is_shared ? projector_.with_scan(projector_.scan()) : projector_;
    return fbp(alone, none(alone.scan().shape()), none(alone.grid().shape()), filtering_);
  }

 private:
  Projector projector_;
  Kind kind_;
  FbpOptions filtering_;
};

}  // namespace raysum::python
