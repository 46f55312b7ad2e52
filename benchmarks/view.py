"""The page for 10,000 sessions in headless Chromium: its size, and how long it takes to write, open and search."""

import shutil
import time

from playwright.sync_api import sync_playwright

from benchmarks import harness


def main() -> None:
    verdict = harness.Verdict()
    with harness.machine() as machine, sync_playwright() as playwright:
        project, path = machine.project("shop"), machine.root / "page.html"
        openings = harness.fill_bank(machine, project, 10_000)
        seconds = machine.mb(project, "view", "--output", str(path)).seconds
        print(f"written in {seconds:.1f} s, {path.stat().st_size / 1e6:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)

        def show_timeline() -> None:
            page.goto(f"{path.as_uri()}#chats")
            page.wait_for_selector("a.row")

        def find_oldest() -> None:
            page.fill("#search", openings[0][:60])
            page.wait_for_selector("a.row[href^='#chats/chat-00000?']")

        for name, action, limit in (("opening the timeline", show_timeline, 3), ("the first search", find_oldest, 1)):
            start = time.perf_counter()
            action()
            verdict.at_most(name, time.perf_counter() - start, limit, " s")
    verdict.exit()


if __name__ == "__main__":
    main()
