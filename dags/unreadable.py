"""Shows in the Airflow UI, as an import error, each dataset file that gets no DAG."""

from wayline.datasets.registry import unreadable
from wayline.errors import SettingsError

if problems := unreadable():
    raise SettingsError("\n".join(problems))
