"""The chat protocols of browsers: the Vercel AI SDK's and AG-UI."""
