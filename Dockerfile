# Serves a model that is baked in, on a CPU and with no network. docs/production.md has the commands.
FROM python:3.11-slim AS build

# A bundled model, a Hub id, or a model's folder inside ./checkpoint.
ARG MODEL=default
# "response" makes `default` the reply model.
ARG TASK=""
# PyPI's torch for Linux brings gigabytes of CUDA. For a GPU, give https://pypi.org/simple.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu

ENV PATH=/opt/compm/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt .
RUN python -m venv /opt/compm && pip install --no-deps --index-url "$TORCH_INDEX" "$(grep '^torch==' constraints.txt)"
COPY . .
RUN pip install --constraint constraints.txt ".[serve]"
RUN python -I -c "import sys; from compm.pretrained.loading import open_pipeline; \
open_pipeline(sys.argv[1], sys.argv[2] or None, device='cpu').save_pretrained('/model')" "$MODEL" "$TASK"

FROM python:3.11-slim
COPY --from=build /opt/compm /opt/compm
COPY --from=build /model /model
RUN useradd --create-home --uid 1000 compm
USER 1000
ENV PATH=/opt/compm/bin:$PATH HF_HUB_OFFLINE=1
EXPOSE 8000
HEALTHCHECK --start-period=120s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
# It starts only with COMPM_API_KEY set, or with --no_api_key. Flags given to the container come after these, and win.
ENTRYPOINT ["compm", "serve", "--model", "/model", "--host", "0.0.0.0"]
