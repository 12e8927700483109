"""Small ops, one for each kind of signature. `Op.new` makes each, and its bodies are filled in."""

from dataclasses import dataclass, field

from folders import write_bodies
from opkit import Op
from opkit.spec.grammar import camel_case

ALLOC = "T* y = dev_ctx.template Alloc<T>({0}); const int64_t n = {0}->numel();\n"
SAME_SHAPES = 'PADDLE_ENFORCE_EQ({}.dims(), {}.dims(), common::errors::InvalidArgument("shapes"));'
EACH = "for (int64_t i = 0; i < n; ++i) "


@dataclass(frozen=True)
class Sample:
    new: dict
    reference: str
    """The body of torch_reference."""
    kernels: dict = field(default_factory=dict)
    """Bodies, by what follows the op's name in the kernel's."""
    infer_meta: str = ""
    edit: dict = field(default_factory=dict)


def loop(output, statement):
    return ALLOC.format(output) + EACH + statement


MIRROR = loop("out", "y[i] = x.data<T>()[n - 1 - i];")
SAMPLES = {
    "deal": Sample(
        {
            "args": "(Tensor x, Scalar step, int num = 2)",
            "output": "Tensor[](outs){num + 1}",
            "cases": {"num": {"range": [0, 3]}},
        },
        "return [x * (k * step + 1) for k in range(num + 1)]",
        {
            "": "for (int k = 0; k <= num; ++k) {\n"
            + loop("outs[k]", "y[i] = x.data<T>()[i] * (k * step.to<T>() + 1); }"),
            "_grad": loop(
                "x_grad",
                "{ y[i] = 0; for (int k = 0; k <= num; ++k) "
                "y[i] += outs_grad[k]->data<T>()[i] * (k * step.to<T>() + 1); }",
            ),
        },
    ),
    "cube": Sample(
        {
            "args": "(Tensor x)",
            "inplace": "(x -> out)",
            "double_backward": True,
            "cases": {"x": {"range": [-3, 3]}},
        },
        "return x**3",
        {
            "": loop("out", "y[i] = std::pow(x.data<T>()[i], 3);"),
            "_grad": loop(
                "x_grad", "y[i] = 3 * std::pow(x.data<T>()[i], 2) * out_grad.data<T>()[i];"
            ),
            "_double_grad": "const T *a = x.data<T>(), *b = grad_x_grad.data<T>();\n"
            "const T* c = grad_out.data<T>();\n"
            f"if (x_grad) {{ {loop('x_grad', 'y[i] = 6 * a[i] * b[i] * c[i];')} }}\n"
            f"if (grad_out_grad) {{ {loop('grad_out_grad', 'y[i] = 3 * a[i] * a[i] * b[i];')} }}",
        },
    ),
    "descend_": Sample(
        {
            "args": "(Tensor param, Tensor slope, Tensor steps, float rate = 0.25)",
            "output": "Tensor(param_out), Tensor(steps_out)",
            "inplace": "(param -> param_out), (steps -> steps_out)",
            "optional": ["steps", "steps_out"],
            "backward": False,
        },
        "return param - rate * slope, None if steps is None else steps + 1",
        {
            "": f"{{ {loop('param_out', 'y[i] -= rate * slope.data<T>()[i];')} }}\n"
            f"if (steps_out) {{ {loop('steps_out', 'y[i] += 1;')} }}"
        },
        SAME_SHAPES.format("param", "slope"),
    ),
    "flat": Sample(
        {
            "args": "(Tensor x)",
            "output": "Tensor(out), Tensor(xshape)",
            "view": "(x -> out)",
            "intermediate": ["xshape"],
        },
        "return x.reshape(x.numel())",
        {"": "", "_grad": loop("x_grad", "y[i] = out_grad.data<T>()[i];")},
        "out->set_dims({common::contain_unknown_dim(x.dims()) ? -1 : x.numel()});\n"
        "out->set_dtype(x.dtype()); xshape->set_dims({0});",
        {"backward_needs": ["xshape"]},
    ),
    "positives": Sample(
        {"args": "(Tensor x)"},
        "return x[x > 0]",
        {
            "": "const T* in = x.data<T>(); auto keep = [](T v) { return v > 0; };\n"
            "out->Resize({std::count_if(in, in + x.numel(), keep)});\n"
            "std::copy_if(in, in + x.numel(), dev_ctx.template Alloc<T>(out), keep);",
            "_grad": "const T* dy = out_grad.data<T>();\n"
            + loop("x_grad", "y[i] = x.data<T>()[i] > 0 ? *dy++ : 0;"),
        },
        "out->set_dims({-1}); out->set_dtype(x.dtype());",
    ),
    "turn": Sample(
        {"args": "(Tensor x)", "dtypes": ["complex64"], "cases": {"x": {"range": [-9, 9]}}},
        "return x * 1j",
        {
            "": loop("out", "y[i] = x.data<T>()[i] * T(0, 1);"),
            "_grad": loop("x_grad", "y[i] = out_grad.data<T>()[i] * T(0, -1);"),
        },
    ),
    "mirror": Sample(
        {"args": "(Tensor x)", "backward_invoke": "mirror(out_grad)"},
        "return x.flatten().flip(0).reshape(x.shape)",
        {"": MIRROR},
    ),
    "times": Sample(
        {"args": "(Tensor x, float k = 3.0)", "backward_invoke": "scale(out_grad, k)"},
        "return x * k",
        {"": loop("out", "y[i] = x.data<T>()[i] * k;")},
    ),
    "weigh": Sample(
        {
            "args": "(Tensor x, Tensor w)",
            "backward_invoke": "multiply(out_grad, w)",
            "cases": {"w": {"grad": False}},
        },
        "return torch.stack([x, w]).prod(0)",
        {"": loop("out", "y[i] = x.data<T>()[i] * w.data<T>()[i];")},
        SAME_SHAPES.format("x", "w") + "out->share_meta(x);",
    ),
    "widen": Sample(
        {
            "args": "(Tensor x)",
            "invoke": "cast(x, DataType::FLOAT64)",
            "backward_invoke": "cast(out_grad, x.dtype())",
        },
        "return x.double()",
    ),
}


def make(parent, name):
    sample = SAMPLES[name]
    op = Op.new(parent / name, **{"dtypes": ["float32"], **sample.new})
    op.edit(**sample.edit)
    stem = name.removesuffix("_")
    bodies = {
        f"{camel_case(stem + end)}Kernel": (f"kernels/cpu/{stem}{end}_kernel.cc", body)
        for end, body in sample.kernels.items()
    }
    if sample.infer_meta:
        bodies[f"{camel_case(name)}InferMeta"] = "infermeta.cc", sample.infer_meta
    write_bodies(op, **bodies)
    reference = op.path / "reference.py"
    head = next(line for line in reference.read_text().splitlines() if "torch_reference" in line)
    reference.write_text(f"import torch\n{head}\n    {sample.reference}\n")
    return op
