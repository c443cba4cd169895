# The registry's image. From the repository's root:
#   docker build -f deploy/Dockerfile -t jaxdepot .
ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS build
RUN pip install --no-cache-dir uv
ENV UV_COMPILE_BYTECODE=1
WORKDIR /src
COPY . .
# The constraints are the versions that the tests ran.
RUN uv venv /opt/jaxdepot \
    && uv pip install --python /opt/jaxdepot -c tools/requirements-test.txt \
        --excludes deploy/excluded-packages.txt '.[server]'

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --create-home --home-dir /data jaxdepot
COPY --from=build /opt/jaxdepot /opt/jaxdepot
ENV PATH=/opt/jaxdepot/bin:$PATH
# A number, since Kubernetes cannot tell that a name is not root's.
USER 10001:10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["jaxdepot"]
CMD ["serve", "--data", "/data", "--host", "0.0.0.0", "--port", "8000"]
