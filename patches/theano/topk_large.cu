// gpubuild's kernel for topk along an axis that is longer than a block. Theano's kernel had three bugs: only
// some threads of a block reached its barriers, it reused shared memory before every thread had read it, and
// it overflowed shared memory with 8-byte types. Theano substitutes the words that start with a dollar sign.
//
// One block handles one slice. It finds the key of the k-th element a byte at a time, from the top byte down.
// Then it copies the elements with a larger key, followed by as many with an equal key as are still needed.

typedef unsigned $count_t count_t;

// Return a key that is larger for an element that comes earlier in the result.
static __device__ inline radix_t rank_key(INPUT_TYPE value, bool wants_largest) {
    const radix_t used_bits = ~radix_t(0) >> (bitsof(radix_t) - bitsof(INPUT_TYPE));
    return (wants_largest ? sort_key(value) : ~sort_key(value)) & used_bits;
}

// Give each thread whose `wants` is true its own position, starting at `next`, and advance `next` past those
// positions. Every thread of the block must call this function.
static __device__ inline size_t claim_position(bool wants, size_t &next) {
    __shared__ int sums[32];
    const size_t position = next + binary_cumsum_exclusive(threadIdx.x, threadIdx.x / GA_WARP_SIZE, sums, wants);
    next += sums[blockDim.x / GA_WARP_SIZE - 1];
    local_barrier();
    return position;
}

extern "C" __global__ void __launch_bounds__(1024) $kname(
        $dims $dstv $dstv_offset $dstv_strides $dsti $dsti_offset $dsti_strides
        ssize_t k, INPUT_TYPE *src, size_t src_offset, $src_strides size_t size) {
    __shared__ count_t counts[256];
    const bool wants_largest = k > 0;
    const size_t wanted = wants_largest ? k : -k;
    size_t gid = blockIdx.x, gidx;
    $set_slice

    // The result still needs `equal_wanted` elements whose keys match `kth_key` in the bits of `known_bits`.
    radix_t kth_key = 0, known_bits = 0;
    size_t equal_wanted = wanted;
    for (int shift = bitsof(INPUT_TYPE) - 8; shift >= 0; shift -= 8) {
        for (int byte = threadIdx.x; byte < 256; byte += blockDim.x)
            counts[byte] = 0;
        local_barrier();
        for (size_t i = threadIdx.x; i < size; i += blockDim.x) {
            const radix_t key = rank_key(ptr_at(src, i * src_strides_0), wants_largest);
            if ((key & known_bits) == kth_key)
                atomicAdd(&counts[(key >> shift) & 255], count_t(1));
        }
        local_barrier();
        int byte = 255;
        while (byte > 0 && counts[byte] < equal_wanted)
            equal_wanted -= counts[byte--];
        kth_key |= radix_t(byte) << shift;
        known_bits |= radix_t(255) << shift;
        local_barrier();
    }

    size_t next_larger = 0, next_equal = wanted - equal_wanted;
    for (size_t start = 0; start < size; start += blockDim.x) {
        const size_t i = start + threadIdx.x;
        const INPUT_TYPE value = ptr_at(src, (i < size ? i : 0) * src_strides_0);
        const radix_t key = rank_key(value, wants_largest);
        const bool is_larger = i < size && key > kth_key, is_equal = i < size && key == kth_key;
        const size_t if_larger = claim_position(is_larger, next_larger);
        const size_t if_equal = claim_position(is_equal, next_equal);
        const size_t position = is_larger ? if_larger : if_equal;
        if ((is_larger || is_equal) && position < wanted) {
#if WRITE_VALUE == 1
            ptr_at(dstv, position * dstv_strides_0) = value;
#endif
#if WRITE_INDEX == 1
            ptr_at(dsti, position * dsti_strides_0) = (INDEX_TYPE)i;
#endif
        }
    }
}
