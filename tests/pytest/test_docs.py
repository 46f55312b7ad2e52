import json
import re

import memory_bank
from scripts import reference
from support.machine import REPO


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run `python -m scripts.reference`"


def test_links_lead_somewhere():
    broken = []
    for page in (REPO / "README.md", REPO / "CONTRIBUTING.md", *(REPO / "docs").glob("*.md")):
        for name, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
            target = page.parent / name if name else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor and target.exists() else []
            if not target.exists() or (anchor and anchor not in (each.lower().replace(" ", "-") for each in headings)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_json_examples_parse():
    pages = (*(REPO / "docs").glob("*.md"), *(REPO / "adapters").rglob("*.md"))
    examples = [block for page in pages for block in re.findall(r"(?s)```json\n(.*?)```", page.read_text())]
    assert examples and all(isinstance(json.loads(example), dict) for example in examples)


def test_the_public_names_stay():
    assert {"Event", "MemoryBankError", "Reply", "ToolCall", "on"} <= set(memory_bank.__all__) <= set(vars(memory_bank))
