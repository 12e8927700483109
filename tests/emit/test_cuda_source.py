import pytest

from folders import EXAMPLES, ROW_SUM
from opkit.source.cuda import emulated_form

pytestmark = pytest.mark.unit


def squeezed(text):
    return "".join(emulated_form(text).replace("::opkit::emulator::", "").split())


@pytest.mark.parametrize(
    ("cuda", "cpp"),
    [
        ("K<A<T>><<<n >> 1, f(a, b)>>>(x, (y));", "K<A<T>>(x,(y)),Launch(n>>1,f(a,b));"),
        ("(*table[i])<<<1, 1>>>();", "(*table[i])(),Launch(1,1);"),
        ("K<<<1, kSize<T>>>>(')', \")\");", "K(')',\")\"),Launch(1,kSize<T>);"),
        ("#define GO(n) K##n<<<1, \\\n 2>>>(x)", "#defineGO(n)K##n\\(x),Launch(1,2)"),
        (
            "__shared__ Pair<T, int> a[N >> 1], *b;",
            "typedefPair<T,int>opkit_shared_a[N>>1],*opkit_shared_b;"
            'staticauto&a=Shared<opkit_shared_a>("a");staticauto&b=Shared<opkit_shared_b>("b");',
        ),
        (
            "__shared__ union { int i; float f[2]; } u;",
            'typedefunion{inti;floatf[2];}opkit_shared_u;staticauto&u=Shared<opkit_shared_u>("u");',
        ),
        (
            "__shared__ extern __align__(sizeof(T)) char s[];",
            "typedefcharopkit_shared_s[];staticauto&s=ExternShared<opkit_shared_s>();",
        ),
        ('asm volatile("trap;");', "__trap();"),
        ('asm("mov.u32 %0, %%laneid;" : "=r"(lane));', "(lane)=ptx::laneid();"),
        (
            'asm("bfe.u32 %0, %1," " 4, %2;\\n" : "=r"(a[0]) : "r"(c ? d : e), "r"(f(g)));',
            "(a[0])=ptx::bfe_u32((c?d:e),4,(f(g)));",
        ),
        ("F<T, Config<T>::RadixType>(x);", "F<T,typenameConfig<T>::RadixType>(x);"),
    ],
)
def test_cuda_syntax_becomes_cpp(cuda, cpp):
    assert squeezed(cuda) == cpp


@pytest.mark.parametrize(
    "text",
    [
        "// K<<<1, 1>>>(x); __shared__ 中文\n/* __global__ void K() {} */",
        'puts("K<<<1, 1>>>(x); return;");',
        "__global__ void Declared(int* x);",
        "f(a, Traits<T>::kType, ToDataType<T>::Type(), Of<T>::type);",
        "friend ostream& operator<<<T>(ostream&, const A<B<C<T>>>& a);",
    ],
)
def test_what_only_looks_like_it_is_left_alone(text):
    assert emulated_form(text) == text


def test_branches_of_an_if_may_open_one_brace_between_them():
    text = "__global__ void K() {\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n}\n} int after;"
    assert squeezed(text).endswith("#endif}NoteEnd();});}intafter;")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_every_line_keeps_its_number(ending):
    for file in [*EXAMPLES.rglob("gpu/*"), *ROW_SUM.rglob("kernels/gpu/*")]:
        text = file.read_text().replace("\n", ending) + "int last;"
        number = 0
        for line in emulated_form(text).splitlines():
            number = int(line.split()[1]) - 1 if line.startswith("#line") else number + 1
        assert number == len(text.splitlines()), file


@pytest.mark.parametrize(
    "code",
    [
        'asm("membar.gl;");',
        'asm("{ .reg .pred p; bfe.u32 %0, %1, 0, 8; }" : "=r"(a) : "r"(b));',
        'asm("bfe.u32 %0, [%1], 0, 8;" : "=r"(a) : "l"(b));',
    ],
)
def test_other_ptx_is_reported_if_it_is_reached(code):
    assert squeezed(code) == 'Unsupported("inlinePTX");'
