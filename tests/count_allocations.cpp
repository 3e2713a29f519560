// Loaded before glibc, this counts the heap allocations of the whole process.
#include <atomic>
#include <cstddef>

static std::atomic<long> count{0};

extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

long allocations() { return count; }
void* malloc(std::size_t size) { return ++count, __libc_malloc(size); }
void* calloc(std::size_t items, std::size_t size) { return ++count, __libc_calloc(items, size); }
void* realloc(void* old, std::size_t size) { return ++count, __libc_realloc(old, size); }
void* aligned_alloc(std::size_t alignment, std::size_t size) {
  return ++count, __libc_memalign(alignment, size);
}
}
