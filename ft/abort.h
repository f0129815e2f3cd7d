/* Ending the whole job. Any thread. */
#ifndef BH_FT_ABORT_H
#define BH_FT_ABORT_H

/* Notifies the launcher, tells the other ranks to exit with `status`, and exits. */
_Noreturn void bh_abort(int status);

/* How many entries the failure log had when this process began to abort. Later ones may be the
 * exits that the abort has caused. */
int bh_abort_prior_failures(void);

#endif
