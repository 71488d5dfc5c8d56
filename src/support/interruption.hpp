#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <thread>
#include <utility>

namespace raysum::detail {

/// Ends the work of several threads, once one has failed or the thread that made it has thrown from `poll`.
class Interruption {
 public:
  static constexpr std::chrono::milliseconds kInterval{50};

  /// `poll` may be empty.
  explicit Interruption(std::function<void()> poll) : poll_(std::move(poll)) {}

  /// From any thread. Throws the first cause, if there is one.
  void check() {
    if (poll_ && !thrown_ && std::this_thread::get_id() == owner_ && Clock::now() >= due_) {
      attempt(poll_);
      due_ = Clock::now() + kInterval;
    }
    if (thrown_) std::rethrow_exception(cause_);
  }

  /// What `action` throws becomes the cause, unless there is one.
  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (...) {
      if (claimed_.exchange(true)) return;
      cause_ = std::current_exception();
      thrown_ = true;
    }
  }

  /// Waits for `work`, and calls `check` meanwhile. An empty future returns at once.
  void await(std::future<void>& work) {
    if (!work.valid()) return;
    while (work.wait_for(kInterval) == std::future_status::timeout) check();
    work.get();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point due_ = Clock::now() + kInterval;
  std::exception_ptr cause_;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> thrown_ = false;
};

}  // namespace raysum::detail
