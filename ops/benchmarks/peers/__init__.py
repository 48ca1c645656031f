"""What a user would pick instead, each set up to serve the probe agent to the load driver.

Flue is its own server, on SQLite. The others stand behind just enough of Flue's protocol, and each adapter's
docstring says where it takes a short cut. `install.sh` installs them all.
"""
