#include "runtime/thread_pool.hpp"

#include <utility>

namespace fastlogit {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 50ms;
// A solver's loops follow each other closely, and waking a sleeping core takes up to this long.
constexpr auto kSpinTime = 300us;

struct Cancelled {};

template <class Condition>
void spin_until(Condition met) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!met() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

struct ThreadPool::Loop {
  std::function<void(Index)> task;
  Index count = 0;
  std::atomic<Index> next = 0, finished = 0;
};

ThreadPool::ThreadPool(int threads, std::function<void()> poll)
    : threads_(threads), poll_(std::move(poll)) {}

ThreadPool::~ThreadPool() {
  {
    std::lock_guard lock(mutex_);
    loop_.reset();
    ++generation_;
  }
  loop_posted_.notify_all();
  for (auto& worker : workers_) worker.join();
}

void ThreadPool::checkpoint() {
  if (failed_) throw Cancelled{};
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  if (Clock::now() - last_poll_ < kPollInterval) return;
  poll_();
  last_poll_ = Clock::now();
}

void ThreadPool::share(Index count, std::function<void(Index)> task) {
  const auto loop = std::make_shared<Loop>();
  loop->task = std::move(task);
  loop->count = count;
  {
    std::lock_guard lock(mutex_);
    loop_ = loop;
    ++generation_;
    busy_ = true;
  }
  loop_posted_.notify_all();
  start_workers(count - 1);
  work_on(*loop);

  const auto done = [&] { return loop->finished == count; };
  spin_until(done);
  while (!done()) {
    try {
      checkpoint();
    } catch (...) {
      fail(std::current_exception());
    }
    std::unique_lock lock(mutex_);
    loop_done_.wait_for(lock, kPollInterval, done);
  }
  busy_ = false;
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::start_workers(Index wanted) {
  try {
    while (std::ssize(workers_) < std::min<Index>(wanted, threads_ - 1)) {
      workers_.emplace_back([this] { serve(); });
    }
  } catch (const std::exception&) {
    // The system has no room for another thread; the result does not depend on their number.
  }
}

void ThreadPool::serve() {
  // The runtime allocates a thread's exception state on first use, and aborts if it cannot. Use it
  // now rather than while reporting that memory has run out.
  [[maybe_unused]] volatile int pending = std::uncaught_exceptions();
  for (long seen = 0;;) {
    const auto posted = [&] { return generation_ != seen; };
    spin_until(posted);
    std::unique_lock lock(mutex_);
    loop_posted_.wait(lock, posted);
    seen = generation_;
    const auto loop = loop_;
    lock.unlock();
    if (!loop) return;
    work_on(*loop);
  }
}

void ThreadPool::work_on(Loop& loop) {
  for (Index i; (i = loop.next++) < loop.count;) {
    try {
      if (!failed_) loop.task(i);
    } catch (...) {
      fail(std::current_exception());
    }
    if (++loop.finished == loop.count) {
      std::lock_guard lock(mutex_);
      loop_done_.notify_one();
    }
  }
}

void ThreadPool::fail(std::exception_ptr error) {
  std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) error_ = std::move(error);
}

}  // namespace fastlogit
