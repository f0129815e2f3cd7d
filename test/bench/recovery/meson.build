executable('team-bench', 'team.c', dependencies: mpi_dependency)
