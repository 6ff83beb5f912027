# The first layer of every image: Python with an empty virtual environment, OpenMP, and the method's system packages.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
FROM ${PYTHON_IMAGE}
ARG PYTHON_VERSION=3.11
ARG SYSTEM_PACKAGES=""
# The official images lack the standard library's bytecode, which a read-only container would compile at every start.
RUN packages="${SYSTEM_PACKAGES}"; /sbin/ldconfig -p | grep -q libgomp || packages="libgomp1 $packages"; \
    if [ -n "$packages" ]; then \
        apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages \
        && rm -rf /var/lib/apt/lists/*; \
    fi \
    && python${PYTHON_VERSION} -m venv --without-pip /opt/relbox/venv \
    && python${PYTHON_VERSION} -c 'import compileall, re, sysconfig; \
compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2, rx=re.compile("/(site-packages|tests?|idlelib|lib2to3)/"))' \
    && install -d -m 1777 /run/relbox
ENV PATH=/opt/relbox/venv/bin:/usr/local/bin:/usr/bin:/bin PYTHONPATH=/opt/relbox/code PYTHONUNBUFFERED=1 HOME=/tmp
