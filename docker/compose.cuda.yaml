# Gives the node an NVIDIA GPU. The host needs the driver and the NVIDIA Container Toolkit.
#   docker compose -f docker/compose.yaml -f docker/compose.cuda.yaml up --build --detach
services:
  node:
    build:
      args:
        TORCH_BACKEND: cu126
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
