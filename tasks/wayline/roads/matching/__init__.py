"""Map matching: from the fixes of a drive to the links that it took, and the time on each."""
