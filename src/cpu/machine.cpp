#include "src/cpu/machine.hpp"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <thread>
#include <vector>

namespace raysum::detail::cpu {
namespace {

// This much work takes about 0.2 ms, several times what it costs to start and join a thread.
constexpr double kLeastWorkPerThread = 2e5;

}  // namespace

int Machine::most_threads() const {
  if (threads > 0) return threads;
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

int Machine::threads_for(double work) const {
  const double worthwhile = work / kLeastWorkPerThread;
  return worthwhile < 2 ? 1 : static_cast<int>(std::min<double>(worthwhile, most_threads()));
}

void Machine::for_each(Index count, double work, const std::function<void(Index)>& task) const {
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto take_tasks = [&] {
    attempt([&] {
      for (Index index = next++; index < count && !failed; index = next++) {
        checkpoint();
        task(index);
      }
    });
  };

  const Index wanted = std::min<Index>(threads_for(work), count) - 1;
  std::vector<std::future<void>> helpers;
  helpers.reserve(std::max<Index>(wanted, 0));
  while (std::ssize(helpers) < wanted) {
    try {
      helpers.push_back(std::async(std::launch::async, take_tasks));
    } catch (const std::exception&) {
      break;  // the threads that did start do all the work
    }
  }
  take_tasks();
  for (const std::future<void>& helper : helpers) {
    while (helper.wait_for(Interruption::kInterval) != std::future_status::ready) attempt([&] { checkpoint(); });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace raysum::detail::cpu
