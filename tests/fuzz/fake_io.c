#include "fake_io.h"

#include "fuzz.h"
#include "stator/base/error.h"
#include "stator/io/metrics.h"

static struct fake_io *fake_of(struct io *io)
{
    return CONTAINER_OF(io, struct fake_io, io);
}

static uint64_t now_ms(struct io *io)
{
    return fake_of(io)->now_ms;
}

static void fill(struct io *io, void *out, size_t len)
{
    memset(out, 1, len);
}

static void drop_line(struct io *io, const char *level, const char *line)
{
    INVARIANT(strpbrk(line, "\r\n") == NULL);
}

static struct io_worker *no_worker(struct io *io, bool background)
{
    return NULL;
}

static int start_listening(struct io *io, const struct io_address *address, bool shared,
                           struct io_listener **out)
{
    *out = &fake_of(io)->listener;
    return 0;
}

static void stop_listening(struct io_listener *listener)
{
}

static void flush(struct io_stream *stream)
{
    buffer_append(&fake_of(stream->io)->sent, buffer_bytes(&stream->output));
    buffer_clear(&stream->output);
}

static void ignore_pause(struct io_stream *stream, bool paused)
{
}

static void close_stream(struct io_stream *stream, bool abort)
{
    fake_of(stream->io)->open = false;
}

static struct fake_io *owner_of(struct io_disk *disk)
{
    return CONTAINER_OF(disk, struct fake_io, disk);
}

static int open_file(struct io_disk *disk, const char *path, bool create, int *file)
{
    for (*file = 0; *file < FAKE_FILES_MAX && owner_of(disk)->files[*file].name != NULL; ++*file)
        if (strcmp(owner_of(disk)->files[*file].name, strrchr(path, '/') + 1) == 0)
            return 0;
    return ERR_NOT_FOUND;
}

static void close_file(struct io_disk *disk, int file)
{
}

static int size_file(struct io_disk *disk, int file, uint64_t *out)
{
    *out = owner_of(disk)->files[file].data.len;
    return 0;
}

static int read_file(struct io_disk *disk, int file, uint64_t offset, void *out, size_t len)
{
    const struct buffer *data = &owner_of(disk)->files[file].data;
    if (offset + len > data->len)
        return ERR_CORRUPT;
    if (len > 0)
        memcpy(out, data->data + offset, len);
    return 0;
}

static int write_file(struct io_disk *disk, int file, uint64_t offset, struct bytes bytes)
{
    struct buffer *data = &owner_of(disk)->files[file].data;
    INVARIANT(offset + bytes.len <= data->len);
    if (bytes.len > 0)
        memcpy(data->data + offset, bytes.data, bytes.len);
    return 0;
}

static int sync_file(struct io_disk *disk, int file)
{
    return 0;
}

static int sync_folder(struct io_disk *disk, const char *path)
{
    return 0;
}

static int list_files(struct io_disk *disk, const char *path, struct buffer *names)
{
    for (size_t i = 0; i < FAKE_FILES_MAX && owner_of(disk)->files[i].name != NULL; i++) {
        buffer_append_string(names, owner_of(disk)->files[i].name);
        buffer_append_byte(names, '\0');
    }
    return 0;
}

void fake_io_init(struct fake_io *fake)
{
    static const struct io_backend backend = {.now_ms = now_ms,
                                              .now_us = now_ms,
                                              .wall_ms = now_ms,
                                              .random = fill,
                                              .log = drop_line,
                                              .worker_new = no_worker,
                                              .listen = start_listening,
                                              .listener_close = stop_listening,
                                              .stream_flush = flush,
                                              .stream_pause = ignore_pause,
                                              .stream_close = close_stream};
    *fake = (struct fake_io){.now_ms = 1,
                             .listener.io = &fake->io,
                             .disk = {.open = open_file,
                                      .close = close_file,
                                      .size = size_file,
                                      .read = read_file,
                                      .write = write_file,
                                      .sync = sync_file,
                                      .sync_folder = sync_folder,
                                      .list = list_files}};
    io_init(&fake->io, &backend, &fake->disk);
    fake->io.host_name = "fuzz";
}

void fake_io_free(struct fake_io *fake)
{
    metrics_free(&fake->io);
    buffer_free(&fake->sent);
    for (size_t i = 0; i < FAKE_FILES_MAX; i++)
        buffer_free(&fake->files[i].data);
}

void fake_io_dial(struct fake_io *fake)
{
    fake->open = true;
    fake->stream = (struct io_stream){.io = &fake->io};
    fake->listener.accept(fake->listener.context, &fake->stream);
}

void fake_io_deliver(struct fake_io *fake, struct arena *arena, struct bytes data, size_t step)
{
    while (data.len > 0 && fake->open) {
        struct bytes piece = fuzz_copy(arena, bytes_of(data.data, MIN(step, data.len)));
        data = bytes_skip(data, piece.len);
        fake->stream.handler->on_data(fake->stream.context, piece);
        io_end_turn(&fake->io);
    }
}

void fake_io_hang_up(struct fake_io *fake)
{
    if (fake->open)
        fake->stream.handler->on_ended(fake->stream.context);
    for (uint64_t due_ms; (due_ms = io_end_turn(&fake->io)) < HOUR_MS;)
        fake->now_ms = MAX(fake->now_ms, due_ms);
    INVARIANT(!fake->open);
}
