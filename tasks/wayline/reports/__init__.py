"""The HTML report of each dataset and date."""
