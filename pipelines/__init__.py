"""The commands, and what only they need."""

from pipelines.run.environment import quieten_libraries

# Every command and every Ray worker passes through here before it can import a heavy library.
quieten_libraries()
