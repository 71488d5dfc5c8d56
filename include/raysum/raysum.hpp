// The whole C++ API except <raysum/cuda.hpp>. Includes no CUDA header.
#pragma once

#include "raysum/array_view.hpp"
#include "raysum/device.hpp"
#include "raysum/error.hpp"
#include "raysum/fbp.hpp"
#include "raysum/grid.hpp"
#include "raysum/prepare.hpp"
#include "raysum/projector.hpp"
#include "raysum/scan.hpp"
#include "raysum/solvers.hpp"
#include "raysum/types.hpp"
