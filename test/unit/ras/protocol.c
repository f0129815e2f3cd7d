/* The line protocol, and the addresses that it is served at. */
#include "ras/server/protocol.h"
#include "test/unit/expect.h"

static void interprets_commands(void)
{
    static const struct {
        const char *line, *reply;
        enum bh_ras_action action;
    } table[] = {
        {"CLIENT PROTOCOL 2", "SERVER PROTOCOL 2"},
        {"client  Protocol\t77 ", "SERVER PROTOCOL 2"},
        {"CLIENT PROTOCOL x", "ERROR: unknown"},
        {"TIMEOUT 0", "OK"},
        {"timeout 1.5", "OK"},
        {"TIMEOUT -1", "ERROR: the timeout"},
        {"TIMEOUT 1e9", "ERROR: the timeout"},
        {"TIMEOUT 99999999999999999999", "ERROR: the timeout"},
        {"TIMEOUT", "ERROR: unknown"},
        {"set format JSON", "OK"},
        {"SET FORMAT \033x", "ERROR: the format \"\\x1bx\""},
        {"Status", "", BH_RAS_SEND_REPORT},
        {"verbose status", "", BH_RAS_SEND_REPORT},
        {"STATUS now", "ERROR: unknown"},
        {"SET FORMAT text and more", "ERROR: unknown"},
        {"SNAPSHOT", "", BH_RAS_SEND_SNAPSHOT},
        {"TRACE", "ERROR: TRACE is not served over TCP"},
        {"MONITOR", "OK", BH_RAS_MONITOR},
        {"monitor lifecycle,TRACE,history", "OK", BH_RAS_MONITOR},
        {"MONITOR all,gossip", "ERROR: the group \"gossip\""},
        {"", "ERROR: unknown"},
        {"GET / HTTP/1.1", "ERROR: unknown"},
    };
    struct bh_ras_session session = BH_RAS_NEW_SESSION;
    struct bh_ras_string reply;

    EXPECT(session.timeout == 5 * BH_SECOND);
    for (size_t i = 0; i < BH_COUNT_OF(table); i++) {
        EXPECT(bh_ras_interpret(&session, table[i].line, strlen(table[i].line), &reply) ==
               table[i].action);
        if (strncmp(table[i].reply, "ERROR", 5) == 0)
            reply.text[strlen(table[i].reply)] = '\0';
        EXPECT_TEXT(reply.text, table[i].reply);
    }
    EXPECT(session.timeout == 1500 * BH_MILLISECOND && session.style.format == BH_RAS_JSON);
    EXPECT(session.style.verbose && session.wants_history);
    EXPECT(bh_ras_interpret(&session, "STATUS\0", 7, &reply) == BH_RAS_REPLY);
    session.is_owner = true;
    EXPECT(bh_ras_interpret(&session, "trace", 5, &reply) == BH_RAS_SEND_TRACE);
    EXPECT(bh_ras_interpret(&session, "TRACE 1", 7, &reply) == BH_RAS_REPLY);
}

static void parses_addresses(void)
{
    static const char *const bad[] = {"",       "node",   "node:",      ":28028", "node:0",
                                      "node:x", "::1:80", "node:65536", "[]:80",  "[::1:80"};
    struct bh_ras_endpoint endpoint;

    for (size_t i = 0; i < BH_COUNT_OF(bad); i++)
        EXPECT(!bh_ras_parse_endpoint(bad[i], &endpoint));
    EXPECT(bh_ras_parse_endpoint("[fe80::1%eth0]:65535", &endpoint));
    EXPECT_TEXT(endpoint.host, "fe80::1%eth0");
    EXPECT_TEXT(endpoint.port, "65535");
    EXPECT(bh_ras_parse_endpoint("localhost:1", &endpoint));
    EXPECT_TEXT(endpoint.host, "localhost");
}

int main(void)
{
    interprets_commands();
    parses_addresses();
    return 0;
}
