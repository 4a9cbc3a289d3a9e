# The node with a PACS (Orthanc) that forwards to it, and a viewer (OHIF).
#   docker compose -f docker/compose.yaml up --build --detach
# Orthanc and the viewer have no login, so every port is published on loopback only.
name: dicomnode

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  node:
    <<: *confined
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DICOMNODE_CONFIG: /etc/dicomnode/node.toml
    ports: ["127.0.0.1:8080:8080"]
    tmpfs: [/tmp]
    volumes:
      - node:/var/lib/dicomnode
      - ./node.toml:/etc/dicomnode/node.toml:ro
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1", 8080); c.request("GET", "/healthz"); exit(c.getresponse().status != 200)
      start_period: 1m

  orthanc:
    <<: *confined
    build:
      context: .
      dockerfile: peers.Dockerfile
      target: orthanc
    ports: ["127.0.0.1:4242:4242"]
    tmpfs: [/tmp]
    volumes:
      - orthanc:/var/lib/orthanc
      - ./orthanc.json:/etc/orthanc/orthanc.json:ro
      - ./forward.lua:/etc/orthanc/forward.lua:ro
    # A fixed address, by which node.toml and the viewer know it across restarts.
    networks:
      default:
        ipv4_address: 172.30.104.10

  viewer:
    <<: *confined
    build:
      context: .
      dockerfile: peers.Dockerfile
      target: viewer
    depends_on: [orthanc]
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: ["/var/lib/nginx:mode=1777"]
    volumes:
      - ./viewer.conf:/etc/nginx/viewer.conf:ro
      - ./viewer.js:/etc/nginx/app-config.js:ro

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.104.0/24
          ip_range: 172.30.104.128/25
          gateway: 172.30.104.1

volumes:
  node:
  orthanc:
