# One image for Airflow, Spark and OSRM. The launcher installs all of them from config/locks, as it does anywhere else.
# Those are pinned for x86-64, so other machines have to emulate it.
FROM --platform=linux/amd64 python:3.12-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 wayline \
    && install -d -o wayline -g wayline /var/cache/wayline /var/cache/wayline/graphs /var/lib/wayline /var/lib/wayline-lake

ARG WAYLINE_CONDA_MIRROR
ARG WAYLINE_MAVEN_MIRROR
ARG PIP_INDEX_URL
ENV WAYLINE_CACHE=/var/cache/wayline WAYLINE_HOME=/var/lib/wayline PATH=/opt/wayline:$PATH
WORKDIR /opt/wayline

# Only what installs, so that a change to the rest downloads nothing again.
COPY config/locks config/locks
COPY tasks/wayline/__init__.py tasks/wayline/errors.py tasks/wayline/
COPY tasks/wayline/machine tasks/wayline/machine
COPY tasks/wayline/runtime tasks/wayline/runtime
USER wayline
RUN PYTHONPATH=tasks python3 -c "from wayline.runtime import programs, python; \
        python.install_python(); programs.install_java(); programs.install_jars()" \
    && rm -rf "$WAYLINE_CACHE/uv" "$WAYLINE_CACHE"/downloads/*.conda

COPY wayline ./
COPY config config
COPY dags dags
COPY expectations expectations
COPY sql sql
COPY tasks tasks

ENTRYPOINT ["wayline"]
