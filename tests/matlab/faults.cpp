// The gateway's boundary around a command that throws: `raysum_faults(n)` throws the n-th kind of exception, and
// `raysum_faults()` counts the objects that were made and those that were destroyed.
#include <new>
#include <stdexcept>

#include "matlab/gateway/boundary.hpp"
#include "raysum/error.hpp"

namespace raysum::matlab {
namespace {

struct Counted {
  Counted() { ++made; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { ++destroyed; }

  static inline int made = 0;
  static inline int destroyed = 0;
};

}  // namespace

std::vector<mxArray*> run(std::span<const mxArray* const> inputs) {
  if (inputs.empty()) return {mxCreateDoubleScalar(Counted::made), mxCreateDoubleScalar(Counted::destroyed)};
  const Counted counted;
  const auto fault = static_cast<int>(mxGetScalar(inputs.front()));
  if (fault <= 5) throw Error(static_cast<ErrorKind>(fault - 1), "100%s \\n");
  if (fault == 6) throw std::bad_alloc();
  if (fault == 7) throw std::logic_error(std::string(10000, 'x'));
  if (fault == 8) throw 8;
  in_interpreter([] { mexErrMsgIdAndTxt("test:interpreter", "Its own."); });
  return {};
}

}  // namespace raysum::matlab
