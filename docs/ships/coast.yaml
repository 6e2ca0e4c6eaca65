# The demo has no ships, so a day of its synthetic phones stands in. Run `./wayline demo` first.
name: coast
kind: ships
timezone: America/New_York
source: $WAYLINE_HOME/demo/phones/2026-03-02.csv.gz
