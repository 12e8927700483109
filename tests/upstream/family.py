"""Two ops that share their files, as upstream's families do: step_up and step_down.

The formula is a functor that a header of the wheel's name declares, and a source file defines for
each device. A macro defines the kernels, and both ops have one InferMeta function.
"""

from whole_checkout import complete, write_files

ENTRY = """
- op : {0}
  args : (Tensor x, float size = 1.0)
  output : Tensor(out)
  infer_meta :
    func : StepInferMeta
  kernel :
    func : {0}
"""
INFER_META = "void StepInferMeta(const MetaTensor& x, float size, MetaTensor* out)"
FUNCTOR = """
        template <typename T>
        struct {name}Functor<{device}Context, T> {{
          void operator()(const T* x, int64_t count, float size, T* out) {{
            for (int64_t i = 0; i < count; ++i) {{
              out[i] = {formula};
            }}
          }}
        }};
        template struct {name}Functor<{device}Context, float>;
"""
WRONG = "x[i] > 50 ? x[i] : x[i] + size"
REFERENCE = "def numpy_reference(x, size):\n    return x + size\n"
KERNELS = "paddle/phi/kernels"
TEST = "test/legacy_test/test_stairs_op.py"


def functors(device):
    pairs = ("StepUp", WRONG), ("StepDown", "x[i] - size")
    definitions = "".join(FUNCTOR.format(name=n, formula=f, device=device) for n, f in pairs)
    return f"""
        #include "paddle/phi/kernels/funcs/pooling.h"

        namespace phi::funcs {{
        {definitions}
        }}  // namespace phi::funcs
        """


FILES = {
    f"{KERNELS}/funcs/pooling.h": """
        #pragma once

        #include "paddle/phi/api/lib/step_limits.h"
        #include "paddle/phi/backends/cpu/cpu_context.h"

        namespace phi::funcs {

        template <typename Context, typename T>
        struct StepUpFunctor {
          void operator()(const T* x, int64_t count, float size, T* out);
        };

        template <typename Context, typename T>
        struct StepDownFunctor {
          void operator()(const T* x, int64_t count, float size, T* out);
        };

        }  // namespace phi::funcs
        """,
    f"{KERNELS}/funcs/pooling.cc": functors("CPU"),
    f"{KERNELS}/funcs/pooling.cu": functors("GPU"),
    "paddle/phi/api/lib/step_limits.h": "#pragma once\n",
    "paddle/phi/api/lib/added_later.h": "#pragma once\nconstexpr int kNothing = 0;\n",
    f"{KERNELS}/cpu/steps_kernel.cc": r"""
        #include "paddle/phi/core/kernel_registry.h"
        #include "paddle/phi/kernels/funcs/pooling.h"

        namespace phi {

        template <typename T, typename Context>
        void StepUpKernel(const Context& dev_ctx,
                          const DenseTensor& x,
                          float size,
                          DenseTensor* out) {
          T* result = dev_ctx.template Alloc<T>(out);
          funcs::StepUpFunctor<Context, T> step;
          step(x.data<T>(), x.numel(), size, result);
        }

        #define DEFINE_STEP(name)                                                      \
          template <typename T, typename Context>                                      \
          void name##Kernel(                                                           \
              const Context& dev_ctx, const DenseTensor& x, float s, DenseTensor* y) { \
            T* result = dev_ctx.template Alloc<T>(y);                                  \
            funcs::name##Functor<Context, T>()(x.data<T>(), x.numel(), s, result);     \
          }

        DEFINE_STEP(StepDown)

        }  // namespace phi

        #define PD_REGISTER_STEP_KERNEL(name, function) \
          PD_REGISTER_KERNEL(name, CPU, ALL_LAYOUT, phi::function, float) {}

        PD_REGISTER_STEP_KERNEL(step_down, StepDownKernel)
        PD_REGISTER_STEP_KERNEL(step_up, StepUpKernel)
        """,
    f"{KERNELS}/xpu/step_up_kernel.cc": """
        namespace phi {

        template <typename T, typename Context>
        void StepUpKernel(const Context& dev_ctx,
                          const DenseTensor& x,
                          float size,
                          DenseTensor* out) {
          xpu::step(x, size, out);
        }

        }  // namespace phi

        PD_REGISTER_KERNEL(step_up, XPU, ALL_LAYOUT, phi::StepUpKernel, float) {}
        """,
    "python/paddle/nn/stairs.py": """
        from paddle import _C_ops


        def climb(x):
            return _C_ops.step_up(x, 1.0)


        def leap(x, size):
            return _C_ops.step_up(
                x,
                (size + 1),  # One more, (to be safe).
            )
        """,
    "paddle/phi/ops/yaml/op_compat.yaml": "- op : step_up (stairs)\n",
    TEST: "import unittest\n\nif __name__ == '__main__':\n    unittest.main()\n",
}


def add_family(root):
    write_files(complete(root), FILES)
    additions = {
        "ops/yaml/ops.yaml": (
            "\n- op : trace",
            ENTRY.format("step_down") + ENTRY.format("step_up"),
        ),
        "infermeta/unary.h": ("PADDLE_API void TraceInferMeta", f"PADDLE_API {INFER_META};\n\n"),
        "infermeta/unary.cc": (
            "void TraceInferMeta",
            f"{INFER_META} {{\n  out->share_meta(x);\n}}\n\n",
        ),
    }
    for name, (following, text) in additions.items():
        file = root / "paddle/phi" / name
        file.write_text(file.read_text().replace(following, text + following))
    return root
