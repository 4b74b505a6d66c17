# Linted, but never built or run by the project's checks. From the repository's root:
#   docker build -f deploy/Dockerfile -t qadaemon .
FROM python:3.12-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir uv==0.8.22 \
    && UV_PROJECT_ENVIRONMENT=/opt/qadaemon uv sync --locked --no-dev --no-editable --compile-bytecode

FROM python:3.12-slim-bookworm
RUN useradd --uid 10001 --create-home qadaemon \
    && install --directory --owner qadaemon --mode 700 /data
COPY --from=build /opt/qadaemon /opt/qadaemon
ENV PATH=/opt/qadaemon/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["qadaemon"]
CMD ["serve", "--data", "/data"]
