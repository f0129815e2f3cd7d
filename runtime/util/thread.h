/* Threads that nobody joins. Any thread. */
#ifndef BH_RUNTIME_UTIL_THREAD_H
#define BH_RUNTIME_UTIL_THREAD_H

#include <pthread.h>
#include <signal.h>

/* The thread blocks all signals, which are the application's. Returns 0 or an errno value. */
static inline int bh_thread_start_detached(void *(*run)(void *argument), void *argument)
{
    sigset_t all, before;
    pthread_t thread;
    int error;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        pthread_detach(thread);
    return error;
}

#endif
