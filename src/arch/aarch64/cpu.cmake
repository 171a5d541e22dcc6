# No function is patched here, so the agent is only ever called by the usual convention, and may use any register.
set(cpu_agent_options "")
set(cpu_can_decode ON)
set(cpu_obstacle_to_patching "tracing functions is not available on AArch64, so leave that option out")
