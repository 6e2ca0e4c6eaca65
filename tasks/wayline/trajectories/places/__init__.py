"""Each object's places, and the measures of its mobility."""
