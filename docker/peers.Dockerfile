# The PACS and the viewer of compose.yaml, from the same packages that the tests run.
# Debian's archive keeps only the latest fix of each package, so versions cannot be pinned.
# hadolint global ignore=DL3008

FROM debian:bookworm-slim AS orthanc
RUN apt-get update \
    && apt-get install --yes --no-install-recommends orthanc orthanc-dicomweb \
    && rm -rf /var/lib/apt/lists/* \
    && chown -R 10002:10002 /var/lib/orthanc /etc/orthanc
# Without it, DCMTK waits 40 ms for each object.
ENV TCP_NODELAY=1
USER 10002:10002
CMD ["/usr/sbin/Orthanc", "/etc/orthanc/orthanc.json"]

FROM node:26-bookworm-slim AS ohif
WORKDIR /ohif
RUN npm pack @ohif/app@3.13.2 && tar --extract --file ohif-app-3.13.2.tgz package/dist

FROM debian:bookworm-slim AS viewer
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nginx \
    && rm -rf /var/lib/apt/lists/*
COPY --from=ohif /ohif/package/dist /srv/ohif
USER 10003:10003
CMD ["/usr/sbin/nginx", "-e", "stderr", "-c", "/etc/nginx/viewer.conf"]
