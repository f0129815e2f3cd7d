! For programs written for Open MPI, which keeps ULFM in this file.
! Its error classes come with mpif.h.
