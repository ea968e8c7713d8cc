#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "runtime/index.hpp"

namespace fastlogit {

// The threads of one call. They start at the first parallel loop and end with the call, so
// concurrent calls share nothing and there is nothing to repair after fork.
class ThreadPool {
 public:
  // `poll` runs now and then on the creating thread, and cancels the work by throwing.
  explicit ThreadPool(int threads = 1, std::function<void()> poll = {});
  ~ThreadPool();

  // Calls task(0) ... task(count - 1) and rethrows the first exception. Inside another parallel
  // loop it runs on the calling thread.
  template <class Task>
  void run(Index count, Task&& task) {
    if (count > 1 && threads_ > 1 && !busy_) return share(count, std::ref(task));
    for (Index i = 0; i < count; ++i) task(i);
  }

  // Calls body(range) on fixed slices of a long vector.
  template <class Body>
  void slices(Index size, Body&& body) {
    const Index parts = count_parts(double(size), kSliceLength);
    run(parts, [&](Index part) { body(piece(size, parts, part)); });
  }

  // The same, and adds up the results in a fixed order.
  template <class Body>
  auto sum(Index size, Body&& body) {
    const Index parts = count_parts(double(size), kSliceLength);
    std::array<decltype(body(Range{})), 64> sums;
    run(parts, [&](Index part) { sums[part] = body(piece(size, parts, part)); });
    return std::accumulate(sums.begin() + 1, sums.begin() + parts, sums[0]);
  }

  // For work whose result is the same however it is cut.
  Index idle_threads() const { return busy_ ? 1 : threads_; }

  // Throws if the work was cancelled. Long loops call it every few milliseconds or sooner.
  void checkpoint();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double kSliceLength = 16384;  // several times the cost of a hand-over
  struct Loop;

  void share(Index count, std::function<void(Index)> task);
  void start_workers(Index wanted);
  void serve();
  void work_on(Loop& loop);
  void fail(std::exception_ptr error);

  int threads_;
  std::function<void()> poll_;
  const std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable loop_posted_, loop_done_;
  std::shared_ptr<Loop> loop_;  // null tells the workers to leave
  std::exception_ptr error_;
  std::atomic<long> generation_ = 0;
  std::atomic<bool> busy_ = false, failed_ = false;
};

}  // namespace fastlogit
