/* Kills or freezes a process after a chosen system call, so that test/chaos/sweep.py can try each
 * one in turn. A program names the regions of its code that can be swept:
 *
 *     test_region_begin("commit", test_rank);
 *     error = bulkhead_save(team);
 *     test_region_end();
 *
 * TEST_SYSCALL_FAULT=REGION:VICTIM:SIGNAL:N chooses the process that passes that name and number,
 * and sends it the signal (a number) as the Nth system call since, of any of its threads, returns.
 * If the region ends first, the victim prints "the region made COUNT system calls" and gets the
 * signal there. So a victim never returns from test_region_end.
 *
 * A child of the victim counts the calls through ptrace. It does not count sched_yield and calls
 * that would block, which a waiting rank repeats; nor, unless TEST_SYSCALL_FAULT_PRIVATE is set,
 * calls whose effect stays within the process, such as mprotect or a read of /sys. */
#ifndef BH_TEST_JOB_SYSCALL_FAULT_H
#define BH_TEST_JOB_SYSCALL_FAULT_H

/* These work before test_init too. Without permission to trace, the process exits with 77. */
void test_region_begin(const char *region, int number);
void test_region_end(void);

/* The chosen region, or "" if there is none; and its victim, or -1. */
const char *test_fault_region(void);
int test_fault_victim(void);

#endif
