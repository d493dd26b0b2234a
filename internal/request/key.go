package request

import (
	"net/http"
	"strings"

	"toolgate/internal/refusal"
)

const maxKeyBytes = 255

// ParseKey reads the lines of an Idempotency-Key header. The key may be bare,
// or a quoted string as in RFC 8941; both spell the same key. It returns "" if
// there is no such header. Its errors are *refusal.Error.
func ParseKey(header []string) (string, error) {
	if len(header) == 0 {
		return "", nil
	}
	if len(header) > 1 {
		return "", refusal.New(refusal.InvalidRequest, "The request has more than one Idempotency-Key. Send one.")
	}

	key := strings.Trim(header[0], " \t")
	if strings.HasPrefix(key, `"`) {
		var ok bool
		if key, ok = unquoteKey(key); !ok {
			return "", refusal.New(refusal.InvalidRequest,
				`The Idempotency-Key starts with a quote but is not one quoted string. Send it bare, or escape only \" and \\.`)
		}
	}
	switch {
	case strings.TrimSpace(key) == "":
		return "", refusal.New(refusal.InvalidRequest, "The Idempotency-Key is empty. Send a unique value, such as a UUID, or leave the header out.")
	case len(key) > maxKeyBytes:
		return "", refusal.New(refusal.InvalidRequest, "The Idempotency-Key has %d bytes; the limit is %d.", len(key), maxKeyBytes)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return "", refusal.New(refusal.InvalidRequest, "The Idempotency-Key has a control character. Send printable text, such as a UUID.")
	case key != strings.Trim(key, " "), key[0] == '"':
		// The key may be forwarded without its quotes. The upstream would trim the
		// space, or unquote it again, and see a different key.
		return "", refusal.New(refusal.InvalidRequest, "The Idempotency-Key starts or ends with a space, or starts with a quote, inside its quotes. Leave that out.")
	}
	return key, nil
}

var escapeKey = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace

// SpellKeyLike returns a key as an Idempotency-Key's value: quoted if the key in
// header is, and otherwise bare. An upstream may take only one of the two.
func SpellKeyLike(header http.Header, key string) string {
	if strings.HasPrefix(header.Get(KeyHeader), `"`) {
		return `"` + escapeKey(key) + `"`
	}
	return key
}

func unquoteKey(quoted string) (string, bool) {
	var key []byte
	for i := 1; i < len(quoted); i++ {
		switch quoted[i] {
		case '"':
			return string(key), i == len(quoted)-1
		case '\\':
			if i++; i == len(quoted) || quoted[i] != '"' && quoted[i] != '\\' {
				return "", false
			}
		}
		key = append(key, quoted[i])
	}
	return "", false
}
