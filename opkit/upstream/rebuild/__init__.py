"""The least build of a Paddle checkout that its changes need.

What is out of date is read from the build folder itself: ninja's graph and logs, the copies of
the Python files, and the wheel. A build made by hand therefore counts as much as one made here.

    rebuilder, request, options, environment            what was asked for
    state: folder, sources, graph, ninja_logs, record   what there is
    changes: compiled, configured, mirror, op_tests     what has changed, and what that needs
    plan, steps                                         what to do
    execution, variables, process, failures, result     doing it, and telling how it went
"""
