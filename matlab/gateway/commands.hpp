// What the package asks of the gateway. Grids, scans and projectors travel as structs of plain values, so the
// interpreter never holds a pointer.
#pragma once

#include <functional>

#include "matlab/gateway/results.hpp"
#include "matlab/gateway/value.hpp"
#include "raysum/projector.hpp"

namespace raysum::matlab {

Grid read_grid(const Value& value);
Scan read_scan(const Value& value);

/// The projector that a struct describes. One that was used recently is taken from a cache.
Projector read_projector(const Value& value);

/// Lets Ctrl-C end a long call, where the interpreter is known to unwind C++.
std::function<void()> interruption();

namespace command {

// geometry.cpp
Results grid(Arguments& arguments);
Results covering(Arguments& arguments);
Results scan(Arguments& arguments);
Results parallel_beam(Arguments& arguments);
Results cone_beam(Arguments& arguments);
Results parallel_vectors(Arguments& arguments);
Results cone_vectors(Arguments& arguments);
Results join_scans(Arguments& arguments);
Results subset(Arguments& arguments);
Results shifted(Arguments& arguments);
Results rotated(Arguments& arguments);
Results corrected(Arguments& arguments);
Results binned(Arguments& arguments);

// projectors.cpp
Results describe(Arguments& arguments);
Results model(Arguments& arguments);
Results workspace_bytes(Arguments& arguments);
Results gpus(Arguments& arguments);
Results release_cached_memory(Arguments& arguments);

// operators.cpp
Results forward_project(Arguments& arguments);
Results back_project(Arguments& arguments);
Results squared_row_norms(Arguments& arguments);
Results norm(Arguments& arguments);
Results transposed_matrix(Arguments& arguments);
Results fbp(Arguments& arguments);

// prepare.cpp
Results line_integrals(Arguments& arguments);
Results binned_images(Arguments& arguments);
Results remove_zingers(Arguments& arguments);
Results remove_rings(Arguments& arguments);
Results retrieve_phase(Arguments& arguments);
Results linearize(Arguments& arguments);

// solvers.cpp
Results solve(Arguments& arguments);
Results resume_cgls(Arguments& arguments);
Results present_volume(Arguments& arguments);

// files.cpp
Results write_file(Arguments& arguments);

}  // namespace command
}  // namespace raysum::matlab
