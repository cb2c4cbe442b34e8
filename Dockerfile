# The server, the agent and the commands, in one image. See docs/helm.md.
# Any image with Python 3.11 or later and glibc will do as the base: the agent loads the host's NVIDIA library.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY src src
RUN python -m venv /opt/tenure \
    && /opt/tenure/bin/pip install --no-cache-dir --constraint requirements.lock '.[serve,postgresql,agent]'

FROM ${BASE}
COPY --from=build /opt/tenure /opt/tenure
ENV PATH=/opt/tenure/bin:$PATH PYTHONUNBUFFERED=1 HOME=/tmp
RUN useradd --uid 65532 --user-group --no-create-home --shell /usr/sbin/nologin tenure
USER 65532:65532
EXPOSE 8642 8643
ENTRYPOINT ["tenure"]
CMD ["--help"]
