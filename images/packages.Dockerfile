# The packages of one lock. The host installs them, checking their hashes, so the build needs no network.
ARG PARENT_IMAGE
FROM ${PARENT_IMAGE}
ARG PYTHON_VERSION=3.11
COPY content /opt/relbox/venv/lib/python${PYTHON_VERSION}/site-packages
