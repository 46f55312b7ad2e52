from memory_bank import places

# In a bundle, Python runs without its site folders.
places.add_site_packages()

from memory_bank.cli.main import main  # noqa: E402

main()
