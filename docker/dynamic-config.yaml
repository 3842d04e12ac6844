# Hands a write straight to the worker that scheduled it, with no trip through the task queue.
system.enableActivityEagerExecution:
  - value: true
