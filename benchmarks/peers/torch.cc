// softclip's forward pass for torch.utils.cpp_extension.load_inline.
#include <cmath>

torch::Tensor softclip(torch::Tensor x, float limit) {
  torch::Tensor out = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "softclip", [&] {
    const scalar_t* in = x.data_ptr<scalar_t>();
    scalar_t* y = out.data_ptr<scalar_t>();
    for (int64_t i = 0; i < x.numel(); ++i) {
      y[i] = std::tanh(in[i] / limit) * limit;
    }
  });
  return out;
}
