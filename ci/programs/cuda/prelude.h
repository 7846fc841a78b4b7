// What every source shares. clang builds without NVIDIA's headers, so it gets their names from here.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef long long s64;

#define KERNEL extern "C" __global__ void k(const In *__restrict__ input, Out *__restrict__ output)
// Each block takes one row of the input and writes one row of the output.
#define ROW const In &in = input[blockIdx.x]; Out &out = output[blockIdx.x]; const int t = threadIdx.x
#define ALL 0xffffffffu
#define NOINLINE __device__ __attribute__((noinline))

#ifdef __clang__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(n) __attribute__((launch_bounds(n)))
#define __shfl_xor_sync(m, x, n) shuffle_xor(x, n)
#define __shfl_up_sync(m, x, n) __nvvm_shfl_sync_up_i32(m, x, n, 0)
#define __ballot_sync __nvvm_vote_ballot_sync
#define __match_any_sync(m, x) __nvvm_match_any_sync_i32(m, x)
#define __reduce_add_sync(m, x) __nvvm_redux_sync_add(x, m)
#define __reduce_min_sync(m, x) __nvvm_redux_sync_min(x, m)
#define __reduce_max_sync(m, x) __nvvm_redux_sync_max(x, m)
#define __syncthreads_or __nvvm_bar0_or
#define __popc __builtin_popcount
#define __umul64hi __nvvm_mulhi_ull
#define atomicAdd(p, x) __nvvm_atom_add_gen_i((int *)(p), x)
#define fmaxf __builtin_fmaxf
#define fabsf __builtin_fabsf
#define floorf __builtin_floorf
#define __int_as_float(x) __builtin_bit_cast(float, x)
#define __fadd_rn __nvvm_add_rn_f
#define __fadd_rd __nvvm_add_rm_f
#define __fadd_ru __nvvm_add_rp_f
#define __fmul_rn __nvvm_mul_rn_f
#define __fmul_rd __nvvm_mul_rm_f
#define __fmul_ru __nvvm_mul_rp_f
#define __fmaf_rn __nvvm_fma_rn_f
#define __fmaf_rz __nvvm_fma_rz_f
#define __fdiv_rn __nvvm_div_rn_f
#define __fdiv_rz __nvvm_div_rz_f
#define __fsqrt_rn __nvvm_sqrt_rn_f
#define __fsqrt_ru __nvvm_sqrt_rp_f
#define __dadd_rn __nvvm_add_rn_d
#define __dmul_ru __nvvm_mul_rp_d
#define __ddiv_rd __nvvm_div_rm_d
#define __fma_rn __nvvm_fma_rn_d
#define __float2int_rn __nvvm_f2i_rn
#define __float2int_rd __nvvm_f2i_rm
#define __double2float_rz __nvvm_d2f_rz
#define INLINE static __device__ inline __attribute__((always_inline))
INLINE int shuffle_xor(int x, int n) { return __nvvm_shfl_sync_bfly_i32(ALL, x, n, 31); }
INLINE float shuffle_xor(float x, int n) { return __nvvm_shfl_sync_bfly_f32(ALL, x, n, 31); }
#endif
