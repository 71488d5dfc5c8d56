// Ranks that are threads of one process, in place of MPI.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

#include "src/distributed/rank_group.hpp"

namespace raysum::testing {

/// Messages from one rank to another, in the order in which they were sent.
class Mailboxes {
 public:
  void send(int from, int to, std::vector<double> message) {
    const std::scoped_lock lock(mutex_);
    queues_[{from, to}].push_back(std::move(message));
    arrival_.notify_all();
  }

  std::vector<double> receive(int from, int to) {
    std::unique_lock lock(mutex_);
    std::deque<std::vector<double>>& queue = queues_[{from, to}];
    if (!arrival_.wait_for(lock, std::chrono::minutes(1), [&] { return !queue.empty(); }))
      throw std::runtime_error("A rank waits for a message that never comes.");
    std::vector<double> message = std::move(queue.front());
    queue.pop_front();
    return message;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrival_;
  std::map<std::pair<int, int>, std::deque<std::vector<double>>> queues_;
};

class ThreadRank final : public detail::Communicator {
 public:
  ThreadRank(Mailboxes& mail, int rank, int size) : mail_(mail), rank_(rank), size_(size) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void trade(std::span<const float> sent, int to, std::span<float> received, int from) override {
    if (!sent.empty()) mail_.send(rank_, to, {sent.begin(), sent.end()});
    if (received.empty()) return;
    const std::vector<double> message = mail_.receive(from, rank_);
    if (message.size() != received.size()) throw std::runtime_error("Two ranks differ in the size of a message.");
    std::ranges::transform(message, received.begin(), [](double value) { return static_cast<float>(value); });
  }

  std::vector<double> gather(std::span<const double> values) override {
    for (int to = 0; to < size_; ++to) mail_.send(rank_, to, {values.begin(), values.end()});
    std::vector<double> all;
    for (int from = 0; from < size_; ++from) std::ranges::copy(mail_.receive(from, rank_), std::back_inserter(all));
    return all;
  }

 private:
  Mailboxes& mail_;
  int rank_, size_;
};

/// Runs `work` once for each rank, all at the same time.
inline void on_ranks(int ranks, const std::function<void(std::shared_ptr<detail::Communicator>)>& work) {
  Mailboxes mail;
  std::vector<std::future<void>> running;
  running.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    running.push_back(std::async(std::launch::async, work, std::make_shared<ThreadRank>(mail, rank, ranks)));
  for (std::future<void>& rank : running) rank.get();
}

}  // namespace raysum::testing
