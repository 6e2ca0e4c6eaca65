"""A seeded synthetic city, written as ordinary input files, with the truth about what is in them."""
