# Airflow, PostGIS, a Spark cluster and OSRM. See docs/tasks/hosting.md.
name: wayline

x-wayline: &wayline
  image: wayline
  platform: linux/amd64
  pull_policy: never
  init: true
  restart: unless-stopped

x-datasets: &datasets
  type: bind
  source: ${WAYLINE_DATASETS:?set it in docker/.env}
  target: /var/lib/wayline/datasets
  read_only: true

# A variable without a value comes from .env or from the shell, and is left unset if neither has it.
x-aws: &aws
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:
  AWS_ENDPOINT_URL_S3:
  AWS_EC2_METADATA_DISABLED:

x-spark: &spark
  <<: *wayline
  environment:
    WAYLINE_SPARK_MASTER: spark://spark-master:7077
    WAYLINE_SPARK_SECRET: ${WAYLINE_SPARK_SECRET:?set it in docker/.env}
    SPARK_WORKER_CORES: ${SPARK_WORKER_CORES:-2}
  volumes:
    - lake:/var/lib/wayline-lake
    - ./spark.conf:/var/lib/wayline/spark.conf:ro
  depends_on:
    spark-master: {condition: service_healthy}

x-airflow: &airflow
  <<: *wayline
  environment:
    <<: *aws
    WAYLINE_PSEUDONYM_KEY:
    WAYLINE_MAP_TILES:
    WAYLINE_MAP_CREDIT:
    WAYLINE_DATABASE_URL: postgresql://wayline:${POSTGRES_PASSWORD:?set it in docker/.env}@postgis:5432/wayline
    WAYLINE_AIRFLOW_DATABASE_URL: postgresql://wayline:${POSTGRES_PASSWORD}@postgis:5432/airflow
    WAYLINE_AIRFLOW_URL: http://airflow-api-server:8080
    WAYLINE_AIRFLOW_PASSWORD: ${WAYLINE_AIRFLOW_PASSWORD:?set it in docker/.env}
    # With one session for all tasks, Spark's Python workers stay warm.
    WAYLINE_SPARK_MASTER: sc://spark-driver:15002/;session_id=00000000-0000-4000-8000-000000000001
    WAYLINE_SPARK_SECRET: ${WAYLINE_SPARK_SECRET}
    WAYLINE_LAKE: /var/lib/wayline-lake
    WAYLINE_OSRM_URL: ${WAYLINE_ROADS:+http://osrm:5000}
  volumes:
    - home:/var/lib/wayline
    - lake:/var/lib/wayline-lake
    - graphs:/var/cache/wayline/graphs
    - *datasets
  depends_on:
    airflow-setup: {condition: service_completed_successfully}

services:
  postgis:
    image: postgis/postgis:18-3.6
    platform: linux/amd64
    restart: unless-stopped
    command: [postgres, --max_locks_per_transaction=1024, --client_connection_check_interval=2s, --jit=off]
    shm_size: 1gb
    environment:
      POSTGRES_USER: wayline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes:
      - postgis:/var/lib/postgresql
      - ./airflow.sql:/docker-entrypoint-initdb.d/airflow.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wayline]
      interval: 5s
      start_period: 2m

  spark-master:
    <<: *spark
    command: [serve, spark-master, --host, spark-master]
    depends_on: {}
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/spark-master/7077"]
      interval: 5s
      start_period: 2m

  spark-worker:
    <<: *spark
    command: [serve, spark-worker]
    scale: ${SPARK_WORKERS:-2}

  spark-driver:
    <<: *spark
    command: [serve, spark-driver, --host, spark-driver]
    depends_on:
      spark-master: {condition: service_healthy, restart: true}

  airflow-setup:
    <<: *airflow
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [serve, airflow-setup]
    restart: "no"
    depends_on:
      postgis: {condition: service_healthy}

  airflow-api-server:
    <<: *airflow
    command: [serve, airflow-api-server, --host, airflow-api-server]
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]

  airflow-scheduler:
    <<: *airflow
    command: [serve, airflow-scheduler]

  airflow-dag-processor:
    <<: *airflow
    command: [serve, airflow-dag-processor]

  osrm:
    <<: *wayline
    profiles: [osrm]
    command: [serve, osrm, --host, osrm, --roads, "/var/lib/wayline/datasets/${WAYLINE_ROADS:-}"]
    volumes: [*datasets, "graphs:/var/cache/wayline/graphs"]

volumes:
  graphs:
  home:
  lake:
  postgis:
