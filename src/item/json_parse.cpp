// The one C++ file: simdjson behind a C interface.
#include <simdjson.h>

extern "C" {
#include "stator/item/json.h"
}

struct json_parser {
    simdjson::dom::parser parser;
};

namespace
{

// simdjson keeps buffers for the largest text that it has seen.
constexpr size_t capacity_kept_max = MIB;

class tree_builder
{
  public:
    explicit tree_builder(arena *home) : memory(home)
    {
    }

    bool build(simdjson::dom::element element, json *out)
    {
        using simdjson::dom::element_type;
        switch (element.type()) {
        case element_type::OBJECT:
            return build_object(element.get_object().value_unsafe(), out);
        case element_type::ARRAY:
            return build_array(element.get_array().value_unsafe(), out);
        case element_type::STRING:
            out->type = JSON_STRING;
            out->string = copy(element.get_string().value_unsafe());
            return true;
        case element_type::BOOL:
            out->type = JSON_BOOL;
            out->boolean = element.get_bool().value_unsafe();
            return true;
        case element_type::NULL_VALUE:
            return true;
        default:
            out->type = JSON_NUMBER;
            out->number = element.get_double().value_unsafe();
            return true;
        }
    }

  private:
    arena *memory;
    size_t room = JSON_VALUES_MAX;

    bytes copy(std::string_view text)
    {
        return arena_copy(memory, bytes_of(text.data(), text.size()));
    }

    bool make_children(json_type type, size_t count, json *out)
    {
        if (count > room)
            return false;
        room -= count;
        out->type = type;
        out->children = static_cast<json *>(arena_zalloc(memory, count * sizeof(json)));
        return true;
    }

    bool build_object(simdjson::dom::object object, json *out)
    {
        if (!make_children(JSON_OBJECT, object.size(), out))
            return false;
        for (auto member : object) {
            json *child = &out->children[out->count++];
            child->name = copy(member.key);
            if (!build(member.value, child))
                return false;
        }
        return true;
    }

    bool build_array(simdjson::dom::array array, json *out)
    {
        if (!make_children(JSON_ARRAY, array.size(), out))
            return false;
        for (auto element : array)
            if (!build(element, &out->children[out->count++]))
                return false;
        return true;
    }
};

} // namespace

json_parser *json_parser_new()
{
    return new json_parser;
}

void json_parser_free(json_parser *parser)
{
    delete parser;
}

const json *json_parse(json_parser *parser, arena *arena, bytes text, const char **why)
{
    simdjson::dom::element root;
    auto error = parser->parser.parse(text.len ? text.data : BYTES("").data, text.len).get(root);
    auto *tree = static_cast<json *>(arena_zalloc(arena, sizeof(json)));
    bool built = error == simdjson::SUCCESS && tree_builder(arena).build(root, tree);
    if (!built)
        *why = error != simdjson::SUCCESS ? simdjson::error_message(error)
                                          : "More than 1,000,000 JSON values";
    if (parser->parser.capacity() > capacity_kept_max)
        parser->parser = simdjson::dom::parser();
    return built ? tree : nullptr;
}
