package acmeclient

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestRetryAfterIsSecondsOrADateByTheCAsClock(t *testing.T) {
	for _, c := range []struct {
		retryAfter, date string
		want             time.Time
	}{
		{"120", "", noon.Add(2 * time.Minute)},
		{"0", "", noon},
		{"99999999999999999999999", "", noon.Add(certstore.LongestPause)},
		{"Tue, 01 Jan 2030 12:05:00 GMT", "", noon.Add(5 * time.Minute)},
		{"Tue, 01 Jan 2030 09:05:00 GMT", "Tue, 01 Jan 2030 09:00:00 GMT", noon.Add(5 * time.Minute)},
		{"Tue, 01 Jan 2030 11:00:00 GMT", "", noon},
		{"-1", "", time.Time{}},
		{"soon", "", time.Time{}},
		{"", "", time.Time{}},
	} {
		header := http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}
		require.Equal(t, c.want, parseRetryAfter(header, noon), c.retryAfter)
	}
}

func FuzzRetryAfterStaysWithinTheLongestPause(f *testing.F) {
	f.Add("120", "")
	f.Add("Tue, 01 Jan 2030 09:05:00 GMT", "Tue, 01 Jan 2030 09:00:00 GMT")
	f.Fuzz(func(t *testing.T, retryAfter, date string) {
		at := parseRetryAfter(http.Header{"Retry-After": {retryAfter}, "Date": {date}}, noon)
		if !at.IsZero() {
			require.WithinRange(t, at, noon, noon.Add(certstore.LongestPause))
		}
	})
}
