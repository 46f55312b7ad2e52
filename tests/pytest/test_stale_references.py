"""Code names in prose, and the sentences and pages that tell history."""

import random

import pytest

from memory_bank.stale import references
from support.systems import posix_only

SHOP = """\
class OrderService:
    def get_total(self):
        return 1


class Cart:
    pass


def keep_going():
    return requests.get(verify_tls=True)
"""


@pytest.fixture
def shop(project):
    project.write("shop.py", SHOP)
    project.write("old.py", "b = 2\n")
    project.commit("Add the shop")
    project.write("shop.py", "# OrderService went here\ndef keep_going():\n    return 2\n")
    project.git("rm", "--quiet", "old.py")
    project.commit("Drop orders")
    return project


def warned(project):
    return [each["target"] for each in project.json("check")["warnings"]]


def test_only_a_name_that_history_lost_is_a_warning(shop):
    shop.write(
        ".memory-bank/design.md",
        "Orders go through OrderService.\n`PaymentService` is planned, and `keep_going` passes `verify_tls`.\n\n"
        "We deleted `old.py`. `Cart` was removed.\n\n```\nget_total()\n```\n`Cart` <!-- mb:ignore -->\n",
    )
    shop.write(".memory-bank/retro-march.md", "`OrderService` in `old.py` is slow.\n")
    shop.write(".memory-bank/march.md", "# Sprint retrospective\n\n## Bad\n\n`OrderService` in `old.py` is slow.\n")
    result = shop.json("check")
    commit = shop.git("rev-parse", "HEAD").strip()
    assert result["findings"] == []
    assert [(w["target"], w["line"], w["defined_in"], w["commit"]) for w in result["warnings"]] == [
        ("OrderService", 1, "shop.py", commit)
    ]
    said = shop.mb("check", "--strict", code=1).stdout
    assert f"design.md:1: warning: OrderService is gone from shop.py\n  caused by {commit[:8]} Drop orders" in said


@pytest.mark.parametrize(
    ("path", "before", "name"),
    [
        ("a b/é.ts", "export interface PayOptions { a: number }\n", "PayOptions"),
        ("pay.go", "package p\nfunc (p *Pay) sumAll() int { return 1 }\n", "sumAll"),
        ("src/Pay.java", "class Pay {\n  int grandTotal() { return 1; }\n}\n", "grandTotal"),
        ("pay.rb", "class PayJob\nend\n", "PayJob"),
    ],
)
def test_an_uncommitted_removal_counts(project, path, before, name):
    project.write(path, before)
    project.commit()
    project.write(path, "\n")
    project.write(".memory-bank/design.md", f"See {name}.\n")
    (warning,) = project.json("check")["warnings"]
    assert (warning["target"], warning["defined_in"], warning["commit"]) == (name, path, "uncommitted")


def test_a_name_that_is_back_in_a_new_file_is_no_warning(shop):
    shop.write(".memory-bank/design.md", "`Cart` and OrderService.\n")
    shop.write("orders.py", "class OrderService: ...\n")
    assert warned(shop) == ["Cart"]


def test_a_librarys_names_are_not_the_projects(project):
    project.write("a.js", "const { useThing } = lib;\nconst fsExtra = require('x');\nrun({ retryCount: 1 });\n")
    project.commit()
    project.write("a.js", "\n")
    project.write(".memory-bank/design.md", "useThing, fsExtra, retryCount\n")
    assert warned(project) == []


def test_a_name_in_a_story_is_no_warning(shop):
    shop.write(
        ".memory-bank/design.md",
        "Use `Basket`, renamed from `Cart`. Until #12 this page recommended `Cart`.\n\n"
        "OrderService was too slow. Call get_total.\n\n## What changed\n\n`Cart` takes a list.\n",
    )
    assert warned(shop) == ["get_total"]


def test_pages_about_past_releases_give_no_warning(shop):
    for name in ("UPGRADING.md", "NEWS.md", "Shop 2.0 Migration Guide.md", "migrations.md", "news/feed.md"):
        shop.write(f".memory-bank/{name}", "## Upgrading\n\nChange `Cart` to `Basket`.\n")
    pages = {each["path"] for each in shop.json("check")["warnings"]}
    assert pages == {".memory-bank/migrations.md", ".memory-bank/news/feed.md"}


def test_confirming_a_note_accepts_its_names(shop):
    shop.write(".memory-bank/notes/hint.md", "OrderService is slow.\n")
    assert warned(shop) == ["OrderService"]
    assert shop.json("confirm", "hint")["known_gone"] == ["OrderService"]
    assert warned(shop) == []


@pytest.mark.parametrize(
    ("row", "names"),
    [
        (
            "The OrderService's get_total, HTTPClient and MAX_SIZE",
            ["OrderService", "get_total", "HTTPClient", "MAX_SIZE"],
        ),
        ("`Cart`, `Cart.add`, `total()` and `shop.ship(x)`", ["Cart", "total", "ship"]),
        ("Cart, total, APIs, HTTP, `total`", []),
        ("src/order_service.py https://x.test/OrderService", []),
        ("注文はOrderServiceが扱う", ["OrderService"]),
    ],
)
def test_names_in_text(row, names):
    assert references.code_names_in(row) == names


def test_a_note_that_tells_history_is_not_shown_as_stale(shop):
    shop.write(".memory-bank/notes/past.md", "We deleted old.py.\n")
    shop.write(".memory-bank/notes/now.md", "Start at old.py.\n")
    shop.mb("check", code=1)
    assert "old.py is gone" in shop.mb("show", "now").stdout
    assert "is gone" not in shop.mb("show", "past").stdout


@pytest.mark.parametrize(
    "page",
    [
        "We deleted `old.py`.",
        "In March we finally removed\n`old.py` for good.",
        "`old.py` has since been replaced by a library.",
        "- **Removed** old.py",
        "- 2026-03-01: dropped old.py",
        "old.py (deleted)",
        "`old.py` no longer exists",
        "This used to live in old.py",
        "Parsing, formerly in old.py, is slow",
        "Commit 3fa9c21 removed old.py",
        "We removed these:\n\n- a.py\n- old.py",
        "We got rid of old.py",
        "Added b.py and deleted old.py",
        "The parser (`new.py`, renamed from `old.py`) is fast",
        "Until #12 this page recommended old.py",
        "Before v2.1, dates were parsed in old.py",
        "Prior to 2026-03-01 old.py handled dates",
        "`old.py` was too slow",
        "DateParser had a cache in old.py",
        "The model in `a.py` was changed:\n- Remove: old.py",
        "- The cache: **OBSOLETE** since May. It keeps rows,\n  which old.py reads.",
        "[SUPERSEDED] Dates are cached. Start at old.py.",
        "Мы удалили old.py",
        "old.py を削除した。",
    ],
)
def test_history_is_left_out(page):
    assert "old.py" not in references.text_without_history(page)


@pytest.mark.parametrize(
    "page",
    [
        "Expired rows are removed by `old.py`.",
        "`old.py` lists deleted users.",
        "`old.py` is used to parse dates.",
        "Rows that were deleted are purged by old.py",
        "We deleted a.py. Parsing is in old.py.",
        "- Removed a.py\n- old.py parses",
        "- Removed:\n  - a.py\n- old.py parses",
        "Rows are parsed and merged in old.py",
        "The entry point is now `old.py`",
        "Rows are moved from `queue` by old.py",
        "Until #12 is fixed, use old.py",
        "Before v2.1 ships, dates are parsed in old.py",
        "old.py skips rows in the state REMOVED",
        "- The cache: OBSOLETE\n- old.py parses",
        "Before saving, dates are parsed in old.py",
        "old.py asks whether `Cart` was saved",
        "old.py tells the user what was saved",
    ],
)
def test_the_present_is_kept(page):
    assert "old.py" in references.text_without_history(page)


def test_no_word_is_lost_where_nothing_tells_history():
    chance = random.Random(3)
    pieces = ["alpha", "`Beta`", "a.py", ".", ";", ":", "\n", "\n\n", "\n- ", " ", "。", "1. "]
    for _ in range(300):
        page = "".join(chance.choices(pieces, k=20))
        assert "".join(references.text_without_history(page).split()) == "".join(page.split())


@posix_only("links")
def test_a_name_is_in_use_only_through_links_that_stay_in_the_project(shop, tmp_path):
    shop.write(".memory-bank/design.md", "Orders go through OrderService.\n")
    shop.write("lib/use.py", "x = 1\n")
    shop.commit()
    outside = tmp_path / "outside"
    (shop.path / "lib").rename(outside)
    (outside / "use.py").write_text("OrderService()\n")
    (shop.path / "lib").symlink_to(outside)
    (shop.path / "far.py").symlink_to(outside / "use.py")
    (shop.path / "broken.py").symlink_to("nowhere")
    shop.write("use.txt", "OrderService()\n")
    assert warned(shop) == ["OrderService"]
    (shop.path / "near.py").symlink_to("use.txt")
    assert warned(shop) == []


def test_a_name_is_in_use_in_a_path_but_not_in_a_comment_or_a_binary_file(shop):
    shop.write(".memory-bank/design.md", "Orders go through OrderService.\n")
    (shop.path / "marked.py").write_bytes(b"\xef\xbb\xbf# OrderService\r\n")
    (shop.path / "shop.bin").write_bytes(b"\0 OrderService")
    assert warned(shop) == ["OrderService"]
    (shop.path / "shop.bin").rename(shop.path / "OrderService.bin")
    assert warned(shop) == []
