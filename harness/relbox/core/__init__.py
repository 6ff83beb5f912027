"""What every layer uses: errors, settings, options, files, the cache and the console."""
