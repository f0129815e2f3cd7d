#include "runtime/proc/notify.h"

#include "runtime/proc/notify_wire.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The socket is opened once and kept, so that a rank out of descriptors can still notify. */
static struct {
    pthread_once_t opened;
    int fd, events_fd;
    struct bh_notify_address launcher;
    _Atomic bh_peer_id sender;
} notify = {PTHREAD_ONCE_INIT, -1, -1};

bool bh_notify_parse_address(const char *text, struct bh_notify_address *address)
{
    const char *colon = strchr(text, ':');

    if (colon == NULL || strcspn(colon + 1, " ") != BH_NOTIFY_SECRET_CHARS)
        return false;

    size_t length = (size_t)(colon - text);

    if (length >= sizeof address->socket.sun_path)
        return false;
    *address = (struct bh_notify_address){
        .socket.sun_family = AF_UNIX,
        .length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)};
    memcpy(address->socket.sun_path + 1, text, length);
    memcpy(address->secret, colon + 1, BH_NOTIFY_SECRET_CHARS);
    return true;
}

/* The kernel completes the connection, so this does not wait for the launcher. */
static int connect_to_launcher(void)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), error;

    if (fd < 0 ||
        connect(fd, (const struct sockaddr *)&notify.launcher.socket, notify.launcher.length) == 0)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

static void open_socket(void)
{
    /* MPI_Abort may come before the settings are loaded. */
    const char *text = bh_settings.launcher ? bh_settings.launcher : getenv("BULKHEAD_LAUNCHER");

    if (text == NULL || *text == '\0')
        return;
    if (!bh_notify_parse_address(text, &notify.launcher)) {
        bh_log("warning: BULKHEAD_LAUNCHER was not set by `bulkhead run` and is ignored; unset it");
        return;
    }
    notify.fd = connect_to_launcher();
    if (notify.fd < 0)
        bh_log("warning: cannot report to the launcher: %s", bh_explain_errno(errno));
}

/* A connection holds some hundred notifications for a launcher that does not read. It keeps them
 * when it is closed, and the next one has room again. */
static bool replace_connection(void)
{
    int fd = connect_to_launcher();
    bool is_replaced = fd >= 0 && dup3(fd, notify.fd, O_CLOEXEC) >= 0;

    if (fd >= 0)
        close(fd);
    return is_replaced;
}

static void send_notification(struct bh_notification *notification)
{
    pthread_once(&notify.opened, open_socket);
    if (notify.fd < 0)
        return;
    memcpy(notification->secret, notify.launcher.secret, sizeof notification->secret);
    notification->sender = notify.sender;
    while (send(notify.fd, notification, sizeof *notification, MSG_NOSIGNAL) < 0 &&
           errno == EAGAIN && replace_connection())
        continue;
}

void bh_notify_started(bh_peer_id self)
{
    notify.sender = self;
    send_notification(&(struct bh_notification){.kind = BH_NOTIFY_STARTED});

    /* The launcher reads through a pipe, for which stdio would hold whole pages back, and a killed
     * rank would take its last lines with it. A buffer of one byte is the application's choice. */
    if (notify.fd >= 0 && __fbufsize(stdout) != 1)
        setvbuf(stdout, NULL, _IOLBF, 0);
}

bool bh_notify_has_proxy(void)
{
    return bh_settings.launcher != NULL && strchr(bh_settings.launcher, ' ') != NULL;
}

static bool send_with_payload(int fd, struct bh_notification header, const void *payload,
                              size_t size)
{
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, size}};

    header.sender = notify.sender;
    header.value = (int32_t)size;
    memcpy(header.secret, notify.launcher.secret, sizeof header.secret);
    return fd >= 0 &&
           sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) >= 0;
}

bool bh_notify_crash(const void *record, size_t size)
{
    return send_with_payload(notify.fd, (struct bh_notification){.kind = BH_NOTIFY_CRASH}, record,
                             size);
}

void bh_notify_events(uint16_t salt, const void *events, size_t size)
{
    if (notify.fd >= 0 && notify.events_fd < 0)
        notify.events_fd = connect_to_launcher();
    send_with_payload(notify.events_fd,
                      (struct bh_notification){.kind = BH_NOTIFY_EVENTS, .failed = salt}, events,
                      size);
}

void bh_notify_events_end(void)
{
    if (notify.events_fd >= 0)
        close(notify.events_fd);
    notify.events_fd = -1;
}

int bh_notify_spawn(const void *records, size_t size)
{
    int fd = connect_to_launcher(), error;

    if (fd < 0 ||
        send_with_payload(fd, (struct bh_notification){.kind = BH_NOTIFY_SPAWN}, records, size))
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

void bh_notify_finalized(void)
{
    send_notification(&(struct bh_notification){.kind = BH_NOTIFY_FINALIZED});
}

void bh_notify_abort(int status)
{
    send_notification(&(struct bh_notification){.kind = BH_NOTIFY_ABORT, .value = status});
}

void bh_notify_handled(bh_peer_id failed)
{
    send_notification(&(struct bh_notification){.kind = BH_NOTIFY_HANDLED, .failed = failed});
}

void bh_notify_fatal_failure(bh_peer_id failed)
{
    send_notification(&(struct bh_notification){.kind = BH_NOTIFY_FATAL_FAILURE, .failed = failed});
}

void bh_notify_evicted(bh_peer_id evicted, const char *reason)
{
    struct bh_notification notification = {.kind = BH_NOTIFY_EVICTED, .failed = evicted};

    snprintf(notification.reason, sizeof notification.reason, "%s", reason);
    send_notification(&notification);
}
