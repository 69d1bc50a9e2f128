"""The values of single records, as `show` prints them."""
