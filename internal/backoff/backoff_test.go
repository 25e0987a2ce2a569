package backoff

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := func(wait time.Duration) string { return time.Now().Add(wait).UTC().Format(http.TimeFormat) }
		waits := map[string]time.Duration{"60": time.Minute, date(time.Hour): time.Hour, date(-time.Hour): 0, "-1": 0, "soon": 0, "": 0}
		for text, want := range waits {
			assert.Equal(t, want, RetryAfter(http.Header{"Retry-After": {text}}), text)
		}
	})
}
