/* cuDNN 8 removed the three functions that guess a convolution's algorithm. This header implements them with
   the _v7 functions, which rank the algorithms. */

enum {
  CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT,
  CUDNN_CONVOLUTION_BWD_DATA_SPECIFY_WORKSPACE_LIMIT,
  CUDNN_CONVOLUTION_BWD_FILTER_SPECIFY_WORKSPACE_LIMIT
};

template <typename First, typename Second, typename Result, typename Ranked, typename Algorithm>
static cudnnStatus_t best_within_limit(
    cudnnStatus_t (*rank)(cudnnHandle_t, First, Second, cudnnConvolutionDescriptor_t, Result, int, int *, Ranked *),
    cudnnHandle_t handle, First first, Second second, cudnnConvolutionDescriptor_t convolution, Result result,
    int, size_t limit, Algorithm *best) {
  const int max_algorithms = 32;
  Ranked ranked[max_algorithms];
  int count = 0;
  cudnnStatus_t status = rank(handle, first, second, convolution, result, max_algorithms, &count, ranked);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  for (int place = 0; place < count; place++) {
    if (ranked[place].status == CUDNN_STATUS_SUCCESS && ranked[place].memory <= limit) {
      *best = ranked[place].algo;
      return CUDNN_STATUS_SUCCESS;
    }
  }
  return CUDNN_STATUS_NOT_SUPPORTED;
}

#define cudnnGetConvolutionForwardAlgorithm(...) \
  best_within_limit(cudnnGetConvolutionForwardAlgorithm_v7, __VA_ARGS__)
#define cudnnGetConvolutionBackwardDataAlgorithm(...) \
  best_within_limit(cudnnGetConvolutionBackwardDataAlgorithm_v7, __VA_ARGS__)
#define cudnnGetConvolutionBackwardFilterAlgorithm(...) \
  best_within_limit(cudnnGetConvolutionBackwardFilterAlgorithm_v7, __VA_ARGS__)
