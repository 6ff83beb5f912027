# The first layer of every image: Python 3.11, an empty virtual environment and OpenMP.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
FROM ${PYTHON_IMAGE}
RUN if ! /sbin/ldconfig -p | grep -q libgomp; then \
        apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*; \
    fi \
    && python3.11 -m venv --without-pip /opt/relbox/venv \
    && install -d -m 1777 /run/relbox
ENV PATH=/opt/relbox/venv/bin:/usr/local/bin:/usr/bin:/bin PYTHONPATH=/opt/relbox/code PYTHONUNBUFFERED=1 HOME=/tmp
