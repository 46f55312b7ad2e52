"""Anchors in Java, C#, C, C++, Ruby, PHP, Kotlin and Swift."""

import random

import pytest

from memory_bank.stale.fingerprint import NotChecked, Source

# In each, 111 lies in `total` and 222 beside it. `~~` is where a comment or spacing may go.
SAMPLES = {
    "Pay.java": """package com.shop;
class Pay<T> {
  static final int LIMIT = 222, FLOOR = 0;
  Pay() {}
  @Audited("a b") int total(int net) { ~~ int local = net; return local + 111; }
  int total(long net, int tax) { return 333; }
  enum Kind { CARD, CASH }
  record Line(int n) { int sum() { return n; } }
}
""",
    "Pay.cs": """namespace Shop.Billing;
class Pay<T> {
  const int Limit = 222, Floor = 0;
  int Size { get; set; }
  [Audited("a b")] int total(int net) { ~~ var local = net; return local + 111; }
#if WIDE
  int total(long net) => 333;
#endif
  public static Pay operator +(Pay a, Pay b) => a;
  enum Kind { Card }
}
""",
    "pay.c": """#define LIMIT 222 // at most
typedef struct { int cents; } money;
enum kind { CARD };
int (*hook)(int), table[2];
static char *total(int net) { ~~ int local = puts("a b"); return local + 111 + 333; }
""",
    "pay.h": """#ifdef __cplusplus
extern "C" {
#endif
struct pay { int class; int new; };
int other(int template) { return 222; }
static inline int total(int net) { ~~ int local = puts("a b"); return local + 111 + 333; }
#ifdef __cplusplus
}
#endif
""",
    "pay.cc": """namespace shop {
class SHOP_EXPORT Pay : public Base {
 public:
  Pay();
  ~Pay();
  bool operator==(const Pay& other) const { return 222; }
  int total(long net) LOCKS_EXCLUDED(mu_) { return 333; }
  int size_ GUARDED_BY(mu_);
};
template <class T> int& Pay::total(T net) { ~~ int local = puts("a b"); return local + 111; }
TEST(PayTest, Rounds) { check(); }
}
""",
    "pay.rb": """module Shop
  class Pay < Base
    LIMIT = 222
    attr_reader :net, :tax
    def total(net) ~~
      local = log("a b")
      local + 111 + 333
    end
    def total?; 222; end
    def self.build; end
    def ==(other) = true
  end
end
""",
    "Pay.php": """<?php
namespace Shop\\Billing;
final class Pay {
  const LIMIT = 222;
  private $net = 0;
  #[Audited("a b")]
  public function total($net) { ~~ $local = $net; return $local + 111 + 333; }
}
function helper() {}
""",
    "Pay.kt": """package com.shop
class Pay(val net: Int, plain: Int) {
  val limit = 222
  @Audited("a b")
  fun total(net: Int): Int { ~~
    val local = net
    return local + 111
  }
  companion object {
    fun build() = 1
  }
}
fun Pay.total(net: Long) = 333
""",
    "Pay.swift": """struct Pay {
  let limit = 222, floor = 0
  init() {}
  @available(*, deprecated, message: "a b")
  func total(net: Int) -> Int { ~~
    let local = net
    return local + 111
  }
  enum Kind { case card, cash }
}
extension Pay {
  func total(gross: Int) -> Int { 333 }
}
""",
}


def source(path, old="~~", new=""):
    return Source(path, SAMPLES[path].replace(old, new).replace("~~", "").encode())


def verdict(before, symbol, after):
    made = before.anchor(symbol)
    code = after.fingerprint_like(made)
    if not code:
        return "gone"
    return "fresh" if code == made.fingerprint else "changed"


@pytest.mark.parametrize("path", SAMPLES)
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("222", "999", "fresh"),
        ("\n  ", "\n\n\t", "fresh"),
        ("111", "999", "changed"),
        ("333", "999", "changed"),
        ("a b", "a  b", "changed"),
        ("total", "grand", "gone"),
    ],
)
def test_a_method_is_judged_alone_with_its_overloads_and_annotations(path, old, new, expected):
    assert verdict(source(path), "total", source(path, old, new)) == expected


@pytest.mark.parametrize("path", SAMPLES)
@pytest.mark.parametrize("symbol", ["total", ""])
def test_comments_and_spacing_never_count(path, symbol):
    rng = random.Random(path)
    mark = "#" if path.endswith(".rb") else "//"
    for _ in range(10):
        comment = "".join(rng.choices("ab \"'{}()é;", k=12))
        assert verdict(source(path), symbol, source(path, "~~", f"  {mark} {comment}\n")) == "fresh"


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("Pay.java", "Pay .LIMIT .FLOOR .Pay .total .Kind .Kind.CARD .Kind.CASH .Line .Line.sum"),
        ("Pay.cs", "Pay .Limit .Floor .Size .total .operator+ .Kind .Kind.Card"),
        ("pay.c", "LIMIT money money.cents kind kind.CARD hook table total"),
        ("Pay.php", "Pay .LIMIT .net .total helper"),
        ("Pay.kt", "Pay .net .limit .total .build"),
        ("Pay.swift", "Pay .limit .floor .init .total .Kind .Kind.card .Kind.cash"),
    ],
)
def test_what_a_file_defines(path, names):
    assert set(source(path).definitions) == set(names.replace(" .", " Pay.").split())


@pytest.mark.parametrize(
    ("path", "written", "stored"),
    [
        ("Pay.java", "com.shop.Pay#total(int)", "Pay.total"),
        ("Pay.java", "Pay<T>.Line.sum", "Pay.Line.sum"),
        ("Pay.java", "Pay", "Pay"),
        ("Pay.cs", "Shop.Billing.Pay.Size", "Pay.Size"),
        ("pay.h", "pay.new", "pay.new"),
        ("pay.cc", "Pay", "shop.Pay"),
        ("pay.cc", "shop::Pay::~Pay()", "shop.Pay.~Pay"),
        ("pay.cc", "operator ==", "shop.Pay.operator=="),
        ("pay.cc", "size_", "shop.Pay.size_"),
        ("pay.cc", "PayTest.Rounds", "shop.PayTest.Rounds"),
        ("pay.rb", "Shop::Pay#total?", "Shop.Pay.total?"),
        ("pay.rb", "self.build", "Shop.Pay.build"),
        ("pay.rb", "Pay#==", "Shop.Pay.=="),
        ("pay.rb", "tax", "Shop.Pay.tax"),
        ("Pay.php", "\\Shop\\Billing\\Pay::$net", "Pay.net"),
        ("Pay.kt", "Pay.Companion.build", "Pay.build"),
        ("Pay.swift", "total(net:)", "Pay.total"),
    ],
)
def test_a_name_may_be_written_as_its_language_does(path, written, stored):
    made = source(path).anchor(written)
    assert made.symbol == stored
    assert source(path).fingerprint_like(made) == made.fingerprint
    assert not source(path).warning(stored)


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("a.rb", "X = <<~E\n  a\nE\n", "X = <<~E\n  b\nE\n", "changed"),
        ("a.rb", "class A\n X = <<~E\n  a\n E\nend\n", "class A\n X = <<~E\n  b\n E\nend\n", "changed"),
        ("a.rb", "X = ['a']\n", 'X = [\n  "a",\n]\n', "fresh"),
        ("a.rb", "X = '#{a}'\n", 'X = "#{a}"\n', "changed"),
        ("a.c", "#define X(a) a+1 // one\n", "#define X(a) \\\n  a + 1 // two\n", "fresh"),
        ("a.c", '#define X "http://a"\n', '#define X "http://b"\n', "changed"),
        ("a.cc", "int X GUARDED_BY(a);", "int X GUARDED_BY(b);", "changed"),
        ("a.kt", "@Since(1)\nfun X() {}\n", "@Since(2)\nfun X() {}\n", "changed"),
        ("A.java", "class A { int X = 1; }", "class A { long X = 1; }", "changed"),
        ("A.java", "class A { void X() {} void X(int a) {} }", "class A { void X(int a) {} void X() {} }", "fresh"),
    ],
)
def test_what_belongs_to_a_definition(path, before, after, expected):
    assert verdict(Source(path, before.encode()), "X", Source(path, after.encode())) == expected


@pytest.mark.parametrize(
    ("path", "code", "name"),
    [
        ("a.kt", "open class A\n// Trusted.\ninternal constructor(val n: Int) {\n  fun f() = 1\n}\n", "A.f"),
        ("a.kt", "@Target(FIELD)\nannotation class A\n\n@Target(FIELD)\nannotation class B\n", "A"),
        ("a.kt", 'class A {\n  fun e() {\n    by.f("}") if = else\n  }\n  fun f() {}\n}\n', "A.f"),
        ("a.kt", 'class A {\n  val n\n    @JvmName("n") get() = 1\n\n  fun f() {}\n}\n', "A.f"),
        ("a.swift", "class A {\n  func e() {\n    if let where = { in }\n  }\n  func f() {}\n}\n", "A.f"),
        ("a.swift", "protocol P {\n  typealias Item: Base\n  func f()\n}\nclass A {\n  func f() {}\n}\n", "P.Item"),
    ],
)
def test_code_that_trips_a_grammar_loses_no_definition(path, code, name):
    assert name in Source(path, code.encode()).definitions


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.cc", "void run() {\n  class Local {\n    int f() { return 111; }\n  };\n  int n = 222;\n}\n"),
        ("A.java", "class A { void run() { class Local { int f() { return 111; } } int n = 222; } }"),
    ],
)
def test_a_class_inside_a_function_is_judged_alone(path, code):
    before = Source(path, code.encode())
    assert verdict(before, "Local.f", Source(path, code.replace("222", "9").encode())) == "fresh"
    assert verdict(before, "Local.f", Source(path, code.replace("111", "9").encode())) == "changed"
    assert not before.defined_as("n")


BRANCHES = """\
class A {
#if ONE
  int f() => 111;
#elif TWO
  int f() => 222;
#else
  int g() => 333;
#endif
  int h() => 444;
}
"""
SPLIT_HEADING = BRANCHES.replace("  int h()", "#if ONE\n  public int h()\n#else\n  int h()\n#endif\n")


@pytest.mark.parametrize("code", [BRANCHES, SPLIT_HEADING])
@pytest.mark.parametrize(("number", "changed"), [("111", "f"), ("222", "f"), ("333", "g"), ("444", "h")])
def test_every_branch_of_a_c_sharp_if_is_read(code, number, changed):
    before, after = Source("A.cs", code.encode()), Source("A.cs", code.replace(number, "9").encode())
    assert [name for name in "fgh" if verdict(before, name, after) != "fresh"] == [changed]


def test_a_member_may_be_named_with_its_interface():
    code = b"class A { void Close() { f(1); } void IFile<int>.Close() { f(2); } }"
    before = Source("A.cs", code)
    assert verdict(before, "IFile.Close", Source("A.cs", code.replace(b"1", b"9"))) == "fresh"
    assert verdict(before, "IFile.Close", Source("A.cs", code.replace(b"2", b"9"))) == "changed"
    assert verdict(before, "Close", Source("A.cs", code.replace(b"2", b"9"))) == "changed"
    assert not before.warning("Close")


def test_both_branches_of_an_if_may_open_one_brace():
    code = b"int f() {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }\n}\nint g() { return 1; }\n"
    assert verdict(Source("a.c", code), "f", Source("a.c", code.replace(b"1", b"2"))) == "fresh"
    assert verdict(Source("a.c", code), "f", Source("a.c", code.replace(b"(b)", b"(c)"))) == "changed"


@pytest.mark.parametrize("path", SAMPLES)
def test_a_syntax_error_beside_a_method_does_not_make_it_stale(path):
    broken = "222 +" if path.endswith(".rb") else "222 + * 1"
    assert verdict(source(path), "total", source(path, "222", broken)) == "fresh"


def test_a_method_that_the_parser_loses_is_not_gone():
    with pytest.raises(NotChecked, match="syntax"):
        verdict(source("Pay.java"), "total", source("Pay.java", "class Pay<T> {", "clas Pay<T> {"))


@pytest.mark.parametrize("path", SAMPLES)
def test_damaged_files_never_crash(path):
    rng = random.Random(path)
    whole = source(path).data
    for _ in range(40):
        cut = rng.randrange(len(whole))
        damaged = Source(path, whole[:cut] + rng.randbytes(rng.randrange(3)) + whole[cut + rng.randrange(20) :])
        for name in damaged.definitions:
            made = damaged.anchor(name)
            assert damaged.fingerprint_like(made) == made.fingerprint
