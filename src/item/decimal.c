/* Encoded: a sign class, the biased exponent, each pair of digits plus one, and a zero. For a
 * negative number, all after the class is inverted. */
#include "stator/item/decimal.h"

#include <ctype.h>

#define EXPONENT_MIN (-130)
#define EXPONENT_MAX 125
/* Beyond any that a request's digits could bring back into range. */
#define WRITTEN_EXPONENT_MAX 1000000000

enum sign_class {
    CLASS_NEGATIVE = 1,
    CLASS_ZERO,
    CLASS_POSITIVE
};

static bool take_sign(struct bytes *text)
{
    bool negative = text->len > 0 && text->data[0] == '-';
    if (negative || (text->len > 0 && text->data[0] == '+'))
        *text = bytes_skip(*text, 1);
    return negative;
}

static bool parse_exponent(struct bytes text, int64_t *out)
{
    if (text.len == 0)
        return true;
    if (tolower(text.data[0]) != 'e')
        return false;
    text = bytes_skip(text, 1);
    bool negative = take_sign(&text);
    int64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!isdigit(text.data[i]))
            return false;
        value = MIN(value * 10 + (text.data[i] - '0'), WRITTEN_EXPONENT_MAX);
    }
    *out = negative ? -value : value;
    return text.len > 0;
}

enum decimal_problem decimal_parse(struct bytes text, struct decimal *out)
{
    struct decimal number = {.negative = take_sign(&text)};
    int64_t seen = 0;
    int64_t point = -1;
    int64_t first = -1;
    for (; text.len > 0; text = bytes_skip(text, 1)) {
        if (text.data[0] == '.' && point < 0) {
            point = seen;
            continue;
        }
        if (!isdigit(text.data[0]))
            break;
        if (text.data[0] != '0') {
            first = first < 0 ? seen : first;
            number.count = (size_t)(seen - first) + 1;
            if (number.count <= DECIMAL_DIGITS_MAX)
                number.digits[number.count - 1] = text.data[0] - '0';
        }
        seen++;
    }
    int64_t exponent = 0;
    if (seen == 0 || !parse_exponent(text, &exponent))
        return DECIMAL_MALFORMED;
    exponent += (point < 0 ? seen : point) - first - 1;
    if (number.count > DECIMAL_DIGITS_MAX)
        return DECIMAL_TOO_PRECISE;
    if (number.count > 0 && (exponent > EXPONENT_MAX || exponent < EXPONENT_MIN))
        return exponent > 0 ? DECIMAL_OVERFLOW : DECIMAL_UNDERFLOW;
    number.exponent = (int)exponent;
    *out = number.count > 0 ? number : (struct decimal){0};
    return DECIMAL_OK;
}

void decimal_format(struct buffer *out, const struct decimal *number)
{
    if (number->negative)
        buffer_append_byte(out, '-');
    int lowest = number->exponent - (int)number->count + 1;
    for (int power = MAX(number->exponent, 0); power >= MIN(lowest, 0); power--) {
        if (power == -1)
            buffer_append_byte(out, '.');
        bool written = power <= number->exponent && power >= lowest;
        buffer_append_byte(
            out, (uint8_t)('0' + (written ? number->digits[number->exponent - power] : 0)));
    }
}

void decimal_encode(struct buffer *out, const struct decimal *number)
{
    if (number->count == 0) {
        buffer_append_byte(out, CLASS_ZERO);
        return;
    }
    uint8_t flip = number->negative ? 0xff : 0;
    buffer_append_byte(out, number->negative ? CLASS_NEGATIVE : CLASS_POSITIVE);
    buffer_append_byte(out, (uint8_t)((number->exponent - EXPONENT_MIN) ^ flip));
    for (size_t i = 0; i < number->count; i += 2) {
        int pair = 10 * number->digits[i] + (i + 1 < number->count ? number->digits[i + 1] : 0);
        buffer_append_byte(out, (uint8_t)((pair + 1) ^ flip));
    }
    buffer_append_byte(out, flip);
}

struct decimal decimal_decode(struct bytes encoded)
{
    struct decimal number = {0};
    if (encoded.len < 4)
        return number;
    number.negative = encoded.data[0] == CLASS_NEGATIVE;
    uint8_t flip = number.negative ? 0xff : 0;
    number.exponent = (encoded.data[1] ^ flip) + EXPONENT_MIN;
    for (size_t i = 2; i + 1 < encoded.len && number.count < DECIMAL_DIGITS_MAX; i++) {
        int pair = (encoded.data[i] ^ flip) - 1;
        number.digits[number.count++] = (uint8_t)(pair / 10);
        number.digits[number.count++] = (uint8_t)(pair % 10);
    }
    number.count -= number.digits[number.count - 1] == 0;
    return number;
}

/* DynamoDB keeps digits in pairs, aligned on the decimal point. */
size_t decimal_size(const struct decimal *number)
{
    if (number->count == 0)
        return 1;
    size_t padding = number->exponent % 2 == 0;
    return 1 + (number->count + padding + 1) / 2 + number->negative;
}
