# From the checkout's root: docker build -f envs/Dockerfile --build-arg TORCH=cpu -t stainshift .
ARG BASE=python:3.11-slim
FROM ${BASE}
ARG TORCH=cuda
COPY LICENSE README.md Snakefile config.yaml pyproject.toml /stainshift/
COPY envs /stainshift/envs
COPY pipeline /stainshift/pipeline
COPY profiles /stainshift/profiles
COPY workflow /stainshift/workflow
RUN sh /stainshift/envs/container.sh "${TORCH}"
ENV PATH=/stainshift/.venv/bin:$PATH
CMD ["stainshift", "--help"]
