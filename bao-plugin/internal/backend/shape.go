package backend

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
)

// These functions give values the form that they have in a response.

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

// texts returns a list for a response, where an empty list is [] and not null.
func texts[T fmt.Stringer](values []T) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = value.String()
	}
	return list
}

func orEmpty(list []string) []string { return append([]string{}, list...) }

// pairsOrEmpty returns pairs for a response, where none is {} and not null.
func pairsOrEmpty(pairs map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, pairs)
	return all
}

// timeText returns a time for a response, where the zero time is empty.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

func prefixText(prefix netip.Prefix) string {
	if !prefix.IsValid() {
		return ""
	}
	return prefix.String()
}

// rawResponse is an answer that is a file, and not JSON.
func rawResponse(contentType string, body []byte) *logical.Response {
	return &logical.Response{Data: map[string]any{
		logical.HTTPStatusCode:  http.StatusOK,
		logical.HTTPContentType: contentType,
		logical.HTTPRawBody:     body,
	}}
}
