job_tests += [
  {'name': 'sessions', 'program': 'session-rules', 'sources': files('sessions.c'), 'ranks': [3]},
  {'name': 'sessions-death', 'program': 'session-rules', 'ranks': [4], 'args': ['death']},
  {'name': 'partitioned', 'sources': files('partitioned.c'), 'ranks': [4]},
  {'name': 'tools', 'sources': files('tools.c'), 'ranks': [2], 'transports': ['auto']},
  {'name': 'meeting', 'sources': files('meeting.c'), 'ranks': [3]},
]
