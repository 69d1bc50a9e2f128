"""`python -m recfeed` is the `recfeed` command."""

from recfeed._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
