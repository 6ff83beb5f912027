# The packages of one lock. The host installs them, checking their hashes, so the build needs no network.
ARG PARENT_IMAGE
FROM ${PARENT_IMAGE}
COPY content /opt/relbox/venv/lib/python3.11/site-packages
