// Counting into more bins than local memory holds, for a GPU. Expects CACHED, a number of slots.
//
// Each slot takes in the first bin that asks for it, so that common bins stay local.

#define FREE UINT_MAX

typedef struct {
    uint owners[CACHED], counts[CACHED];
} Cache;

INLINE void clear_cache(__local Cache* cache) {
    for (int slot = get_local_id(0); slot < CACHED; slot += get_local_size(0))
        cache->owners[slot] = FREE, cache->counts[slot] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Whether the cache took the count.
INLINE bool count_cached(__local Cache* cache, uint bin, uint count) {
    uint slot = (bin + bin / CACHED) % CACHED, owner = atomic_cmpxchg(cache->owners + slot, FREE, bin);
    bool is_taken = owner == FREE || owner == bin;
    if (is_taken) atomic_add(cache->counts + slot, count);
    return is_taken;
}
