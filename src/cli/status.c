#include <curl/curl.h>

#include "commands.h"
#include "stator/item/json.h"

#define TIMEOUT_S 20L

static const char help[] =
    "Usage: stator status [--endpoint URL] [--json]\n\n"
    "Shows a cluster's nodes and partitions. The endpoint defaults to http://127.0.0.1:8000.\n"
    "The request is signed with STATOR_ACCESS_KEY_ID and STATOR_SECRET_ACCESS_KEY, if set.\n";

static size_t collect(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, bytes_of(data, size * count));
    return size * count;
}

static CURLcode post(const char *endpoint, const struct settings *settings, struct buffer *body,
                     long *status)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers =
        curl_slist_append(NULL, "Content-Type: application/x-amz-json-1.0");
    headers = curl_slist_append(headers, "X-Amz-Target: Stator.Status");
    curl_easy_setopt(curl, CURLOPT_URL, endpoint);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, "{}");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    if (settings->access_key_id[0] != '\0') {
        curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, "aws:amz:us-east-1:dynamodb");
        curl_easy_setopt(curl, CURLOPT_USERNAME, settings->access_key_id);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, settings->secret_access_key);
    }
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
    curl_slist_free_all(headers);
    curl_easy_cleanup(curl);
    return code;
}

static const char *text_of(const struct json *object, const char *name)
{
    return (const char *)json_text(object, name).data;
}

static void print_tables(const struct json *nodes, const struct json *partitions)
{
    printf("%-18s%-11s%-6s%-7s%s\n", "NODE", "ROLE", "AZ", "STATE", "ADDRESS");
    JSON_FOREACH (node, nodes)
        printf("%-18s%-11s%-5s %-7s%s\n", text_of(node, "id"), text_of(node, "role"),
               text_of(node, "az"), text_of(node, "state"), text_of(node, "address"));
    if (partitions->count > 0)
        printf("\n%-18s%-21s%s\n", "PARTITION", "TABLE", "REPLICAS (* leads, + is being copied)");
    JSON_FOREACH (partition, partitions) {
        printf("%-18s%-20s", text_of(partition, "id"), text_of(partition, "table"));
        JSON_FOREACH (replica, json_member(partition, "replicas")) {
            bool leads = bytes_equal(json_text(replica, "node"), json_text(partition, "leader"));
            bool whole = bytes_is(json_text(replica, "kind"), "storage");
            printf(" %s%s", text_of(replica, "node"), leads ? "*" : (whole ? " " : "+"));
        }
        putchar('\n');
    }
}

static int show(const char *endpoint, long status, struct bytes body, bool as_json)
{
    struct json_parser *parser = json_parser_new();
    struct arena arena = {0};
    const char *why;
    const struct json *reply = json_parse(parser, &arena, body, &why);
    const struct json *nodes = json_member(reply, "nodes");
    const struct json *partitions = json_member(reply, "partitions");
    int code = EXIT_SUCCESS;
    if (nodes == NULL || partitions == NULL)
        code = complain(EXIT_FAILURE, "%s answered HTTP %ld: %s", endpoint, status,
                        json_member(reply, "message") ? text_of(reply, "message")
                                                      : "is it a Stator router?");
    else if (as_json)
        printf("%.*s\n", BYTES_ARG(body));
    else
        print_tables(nodes, partitions);
    arena_free(&arena);
    json_parser_free(parser);
    return code;
}

int command_status(int argc, char **argv, struct settings *settings)
{
    static const struct option options[] = {{"endpoint", required_argument, NULL, 'e'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *endpoint = "http://127.0.0.1:8000";
    bool as_json = false;
    int option;
    while ((option = getopt_long(argc, argv, "h", options, NULL)) == 'e' || option == 'j') {
        endpoint = option == 'e' ? optarg : endpoint;
        as_json |= option == 'j';
    }
    if (option != -1 || optind < argc)
        return usage(option, "status", help);
    struct buffer body = {0};
    long status = 0;
    CURLcode result = post(endpoint, settings, &body, &status);
    int code = result == CURLE_OK
                   ? show(endpoint, status, buffer_bytes(&body), as_json)
                   : complain(EXIT_FAILURE, "cannot reach %s: %s; is --endpoint right?", endpoint,
                              curl_easy_strerror(result));
    buffer_free(&body);
    return code;
}
