"""Methods as folders: manifests, locks, environments and images."""
