// Built without exceptions, so that the handler is reached by a long jump and not as a destructor.
// libc++ crashes if glibc's unwinder comes to one of its destructors.
#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

namespace fastlogit::bindings {

void park_if_ended(void (*call)(void*), void* data) {
#ifdef _WIN32
  call(data);  // a thread ends there without unwinding
#else
  void (*const park)(void*) = [](void*) {
    for (;;) pause();
  };
  pthread_cleanup_push(park, nullptr);
  call(data);
  pthread_cleanup_pop(0);
#endif
}

}  // namespace fastlogit::bindings
