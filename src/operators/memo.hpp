#pragma once

#include <algorithm>
#include <any>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace raysum::detail {

/// A cache of what was last prepared for an operator, such as FBP's filters. Safe to use from several threads.
class Memo {
 public:
  /// Returns the cached `T` that `matches`. If there is none, it caches and returns the shared pointer from `make`.
  template <class T, class Matches, class Make>
  std::shared_ptr<const T> find_or_make(Matches matches, Make make) {
    using Pointer = std::shared_ptr<const T>;
    const auto find = [&]() -> Pointer {
      const auto found = std::ranges::find_if(kept_, [&](const std::any& entry) {
        const auto* pointer = std::any_cast<Pointer>(&entry);
        return pointer != nullptr && matches(**pointer);
      });
      if (found == kept_.end()) return nullptr;
      kept_.splice(kept_.begin(), kept_, found);
      return std::any_cast<Pointer>(*found);
    };
    if (const auto lock = try_lock()) {
      if (Pointer found = find()) return found;
    }
    Pointer made = make();
    if (const auto lock = try_lock()) {
      if (Pointer found = find()) return found;  // another thread was quicker
      kept_.emplace_front(made);
      if (kept_.size() > kMostKept) kept_.pop_back();
    }
    return made;
  }

 private:
  static constexpr std::size_t kMostKept = 4;

  // Gives up after a while, since a forked child can inherit the lock while it is held.
  std::unique_lock<std::mutex> try_lock() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
    std::unique_lock lock(mutex_, std::defer_lock);
    while (!lock.try_lock() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    return lock;
  }

  std::mutex mutex_;
  std::list<std::any> kept_;  // the most recently used first
};

}  // namespace raysum::detail
