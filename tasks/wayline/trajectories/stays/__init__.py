"""Stay detection, and how it joins up across dates."""
