package tenantzone

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheHTTPAPINeedsTLSBeyondLoopback(t *testing.T) {
	for lines, fault := range map[string]string{
		"http 127.0.0.1:8081":          "",
		"http [::1]:8081":              "",
		"http localhost:8081":          "",
		"http :8081\nhttp_tls /c /k":   "",
		"http :8081\nallow_plain_http": "",

		"http :8081":               "add http_tls",
		"http 0.0.0.0:8081":        "add http_tls",
		"http [2001:db8::53]:8081": "add http_tls",
		"http_tls /c /k":           "http is missing",
		"http 8081":                "such as 127.0.0.1:8081",
		"http 127.0.0.1:0":         "such as 127.0.0.1:8081",
		"http ns1.example:8081":    "not an IP address",
		"http http://[::1]:8081":   "not an IP address",
	} {
		_, err := parseText("tenantzone {\n" + minimal + lines + "\n}")
		if fault == "" {
			assert.NoError(t, err, lines)
		} else {
			assert.ErrorContains(t, err, fault, lines)
		}
	}
}
