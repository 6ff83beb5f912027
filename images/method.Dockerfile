# Any method: its code and the SDK, on top of its packages. Editing the code rebuilds this layer alone.
ARG PARENT_IMAGE
FROM ${PARENT_IMAGE}
ENTRYPOINT ["python", "-m", "relbox_sdk.serve", "/opt/relbox/code"]
COPY content /opt/relbox/code
