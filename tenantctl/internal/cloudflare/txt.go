package cloudflare

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	quotedString = regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"\s*`)
	escape       = regexp.MustCompile(`(?s)\\(\d{1,3}|.)`)

	errTXT = errors.New("the text is not quoted character strings")
)

// decodeTXT returns a TXT record's content in wire form. The content is quoted character strings (RFC 1035 §5.1), or in an older
// record the text itself. Unlike a zone file's, a string may have any length: Cloudflare splits it when it answers.
func decodeTXT(content string) (string, error) {
	var wire []byte
	if !strings.HasPrefix(content, `"`) {
		wire, content = appendStrings(nil, content), ""
	}
	for content != "" {
		match := quotedString.FindStringSubmatch(content)
		if match == nil {
			return "", errTXT
		}
		text, err := unescape(match[1])
		if err != nil {
			return "", err
		}
		wire, content = appendStrings(wire, text), content[len(match[0]):]
	}
	if len(wire) > math.MaxUint16 {
		return "", errTXT
	}
	return string(wire), nil
}

func unescape(quoted string) (text string, err error) {
	text = escape.ReplaceAllStringFunc(quoted, func(match string) string {
		escaped := match[1:]
		if escaped[0] < '0' || escaped[0] > '9' {
			return escaped
		}
		code, tooLarge := strconv.ParseUint(escaped, 10, 8)
		if tooLarge != nil || len(escaped) != 3 {
			err = errTXT
		}
		return string([]byte{byte(code)})
	})
	return text, err
}

func appendStrings(wire []byte, text string) []byte {
	if text == "" {
		return append(wire, 0)
	}
	for part := range slices.Chunk([]byte(text), math.MaxUint8) {
		wire = append(append(wire, byte(len(part))), part...)
	}
	return wire
}
