# The node. From the repository's root:
#   docker build -f docker/Dockerfile -t dicomnode .
#   docker build -f docker/Dockerfile -t dicomnode:cuda --build-arg TORCH_BACKEND=cu126 .
# torch's CUDA build brings its own libraries, so both use the same base.

# The full image has the compiler that pyjpegls needs.
FROM python:3.14-bookworm AS build
ARG TORCH_BACKEND=cpu
RUN pip install --no-cache-dir 'uv==0.14.1' && python -m venv /opt/dicomnode
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY models/fused.safetensors models/fused.md models/
COPY dicomnode dicomnode
RUN uv pip install --python /opt/dicomnode --no-cache --compile-bytecode \
    --torch-backend "$TORCH_BACKEND" '.[postgres]'

FROM python:3.14-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /var/lib/dicomnode --no-create-home dicomnode \
    && install --directory --owner dicomnode --group dicomnode --mode 700 /var/lib/dicomnode
COPY --from=build /opt/dicomnode /opt/dicomnode
ENV PATH=/opt/dicomnode/bin:$PATH \
    DICOMNODE_DATA_DIR=/var/lib/dicomnode
USER 10001:10001
VOLUME /var/lib/dicomnode
EXPOSE 11112 8080
ENTRYPOINT ["dicomnode"]
CMD ["serve"]
