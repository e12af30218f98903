/* Certificates: reading them, and reading them again on a worker when their files change. */
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "stator/base/error.h"
#include "stator/base/invariant.h"
#include "stator/base/memory.h"
#include "stator/io/metrics.h"
#include "tls_internal.h"

#define POLL_MS 1000
/* Renewal is usually due with a third of a certificate's life left, so by now it is overdue. */
#define WARN_IN_LAST_PART 6
#define PEER_NAME_FLAGS (X509_CHECK_FLAG_NO_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT)
#define TLS_1_2_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
#define TLS_1_3_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

void tls_explain(struct buffer *out)
{
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    buffer_append_string(out, reason ? reason : "unknown error");
    ERR_clear_error();
}

static SSL_CTX *context_new(const struct tls_config *config)
{
    bool peers = config->kind == TLS_PEERS;
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    INVARIANT(context != NULL);
    SSL_CTX_set_min_proto_version(context, peers ? TLS1_3_VERSION : TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, TLS_1_2_CIPHERS);
    SSL_CTX_set_ciphersuites(context, TLS_1_3_CIPHERS);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* A client resumes by a ticket, which costs us no memory. A peer is checked every time. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, peers ? 0 : 1);
    /* Or an encrypted key would have us ask the terminal for its password. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (config->kind != TLS_SERVER)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (peers) {
        X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(context), PEER_NAME_FLAGS);
        X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), config->name, 0);
    }
    return context;
}

static bool blame(const struct tls_config *config, const char *setting, const char *path,
                  struct buffer *problem)
{
    buffer_printf(problem, "cannot use %s_%s '%s': ", config->label, setting, path);
    tls_explain(problem);
    return false;
}

static bool read_files(SSL_CTX *context, const struct tls_config *config, struct buffer *problem)
{
    if (config->kind == TLS_CLIENT && config->ca[0] == '\0')
        return SSL_CTX_set_default_verify_paths(context) == 1 || blame(config, "ca", "", problem);
    if (config->kind != TLS_SERVER && SSL_CTX_load_verify_file(context, config->ca) != 1)
        return blame(config, "ca", config->ca, problem);
    if (config->kind == TLS_CLIENT)
        return true;
    if (SSL_CTX_use_certificate_chain_file(context, config->cert) != 1)
        return blame(config, "cert", config->cert, problem);
    if (SSL_CTX_use_PrivateKey_file(context, config->key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return blame(config, "key", config->key, problem);
    if (config->kind == TLS_PEERS && X509_check_host(SSL_CTX_get0_certificate(context),
                                                     config->name, 0, PEER_NAME_FLAGS, NULL) != 1) {
        buffer_printf(problem, "cannot use tls_cert '%s': it does not bear tls_peer_name, %s",
                      config->cert, config->name);
        return false;
    }
    return true;
}

/* Changes when any of the files is rewritten or replaced, or a link to it leads elsewhere. */
static uint64_t stamp_of(const struct tls_config *config)
{
    const char *paths[] = {config->cert, config->key, config->ca};
    uint64_t stamp = 1;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file;
        if (paths[i] == NULL || stat(paths[i], &file) < 0)
            continue;
        uint64_t facts[] = {file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                            file.st_ctim.tv_nsec};
        stamp = XXH3_64bits_withSeed(facts, sizeof facts, stamp);
    }
    return stamp;
}

static void read_if_changed(struct io_job *job)
{
    struct tls *tls = CONTAINER_OF(job, struct tls, reading.job);
    struct tls_reading *reading = &tls->reading;
    buffer_clear(&reading->problem);
    reading->stamp = stamp_of(&tls->config);
    if (reading->stamp == tls->stamp_in_use)
        return;
    SSL_CTX *context = context_new(&tls->config);
    if (read_files(context, &tls->config, &reading->problem))
        reading->context = context;
    else
        SSL_CTX_free(context);
}

static uint64_t wall_ms_of(const ASN1_TIME *time)
{
    struct tm parts = {0};
    ASN1_TIME_to_tm(time, &parts);
    time_t seconds = timegm(&parts);
    return (uint64_t)MAX(seconds, 0) * 1000;
}

static void adopt_reading(struct tls *tls)
{
    SSL_CTX_free(tls->context);
    tls->context = tls->reading.context;
    tls->reading.context = NULL;
    tls->stamp_in_use = tls->reading.stamp;
    tls->generation++;
    const X509 *certificate = SSL_CTX_get0_certificate(tls->context);
    if (certificate == NULL)
        return;
    tls->expiry_ms = wall_ms_of(X509_get0_notAfter(certificate));
    uint64_t life_ms =
        tls->expiry_ms - MIN(wall_ms_of(X509_get0_notBefore(certificate)), tls->expiry_ms);
    tls->expiry_warning_ms = tls->expiry_ms - life_ms / WARN_IN_LAST_PART;
}

static void warn_of_expiry(struct tls *tls)
{
    uint64_t wall_ms = io_wall_ms(tls->io);
    if (tls->expiry_ms == 0 || wall_ms < tls->expiry_warning_ms)
        return;
    tls->expiry_warning_ms = wall_ms + 24 * HOUR_MS;
    if (wall_ms >= tls->expiry_ms)
        io_log(tls->io, LOG_ERROR, "%s has expired; renew it", tls->config.cert);
    else
        io_log(tls->io, LOG_WARNING, "%s expires in %" PRIu64 " hours; renew it", tls->config.cert,
               (tls->expiry_ms - wall_ms) / HOUR_MS);
}

static void on_read(struct io_job *job)
{
    struct tls *tls = CONTAINER_OF(job, struct tls, reading.job);
    struct tls_reading *reading = &tls->reading;
    if (reading->context != NULL) {
        adopt_reading(tls);
        io_log(tls->io, LOG_INFO, "reloaded the %s certificates", tls->config.label);
    } else if (reading->problem.len > 0 && reading->stamp != tls->stamp_refused) {
        tls->stamp_refused = reading->stamp;
        io_log(tls->io, LOG_WARNING, "%s; the last good certificates stay in use",
               buffer_string(&reading->problem));
    }
    warn_of_expiry(tls);
    io_timer_start(&tls->poll, POLL_MS);
}

static void poll_files(void *context)
{
    struct tls *tls = context;
    io_worker_submit(tls->io, tls->worker, &tls->reading.job);
}

static void show_expiry(void *context)
{
    const struct tls *tls = context;
    if (tls->expiry_ms != 0)
        metrics_gauge(tls->io, METRIC_CERTIFICATE_EXPIRY, LABELS(tls->config.label),
                      (double)tls->expiry_ms / 1000);
}

int tls_new(struct io *io, struct tls_config config, struct tls **out)
{
    struct tls *tls = NEW(struct tls);
    *tls = (struct tls){
        .io = io, .config = config, .reading.job = {.work = read_if_changed, .done = on_read}};
    io_timer_init(&tls->poll, io, poll_files, tls);
    read_if_changed(&tls->reading.job);
    if (tls->reading.context == NULL) {
        io_log(io, LOG_ERROR, "%s", buffer_string(&tls->reading.problem));
        tls_free(tls);
        return ERR_INVALID;
    }
    adopt_reading(tls);
    warn_of_expiry(tls);
    tls->stream_method = tls_stream_method_new();
    tls->worker = io_worker_new(io);
    io_timer_start(&tls->poll, POLL_MS);
    metrics_collector_add(io, &tls->collector, show_expiry, tls);
    *out = tls;
    return 0;
}

void tls_free(struct tls *tls)
{
    if (tls == NULL)
        return;
    metrics_collector_remove(&tls->collector);
    io_timer_cancel(&tls->poll);
    io_worker_free(tls->io, tls->worker);
    SSL_CTX_free(tls->reading.context);
    buffer_free(&tls->reading.problem);
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->stream_method);
    buffer_free(&tls->received);
    free(tls);
}

int tls_secure_peers(struct io *io, const struct settings *settings)
{
    struct tls_config config = {.kind = TLS_PEERS,
                                .label = "tls",
                                .cert = settings->tls_cert,
                                .key = settings->tls_key,
                                .ca = settings->tls_ca,
                                .name = settings->tls_peer_name};
    if (!config.cert[0] && !config.key[0] && !config.ca[0])
        return 0;
    if (config.cert[0] && config.key[0] && config.ca[0] && config.name[0])
        return tls_new(io, config, &io->peer_tls);
    io_log(io, LOG_ERROR, "mutual TLS needs all of tls_cert, tls_key, tls_ca and tls_peer_name");
    return ERR_INVALID;
}

struct tls *io_peer_tls(struct io *io)
{
    return io->peer_tls;
}
