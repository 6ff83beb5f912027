# The harness, on top of the packages of harness.lock. It holds no method's libraries.
ARG PARENT_IMAGE
FROM ${PARENT_IMAGE}
ENTRYPOINT ["python", "-m", "relbox"]
COPY content /opt/relbox/code
