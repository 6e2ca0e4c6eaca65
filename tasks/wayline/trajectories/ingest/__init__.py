"""From files of points, stays or moves to dated rows, with pseudonyms and without the erased."""
